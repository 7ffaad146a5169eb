import { registerOTel } from '@vercel/otel';
import { RetryAuditProcessor } from 'retry-audit';

registerOTel({ serviceName: 'checkout', spanProcessors: [new RetryAuditProcessor(), 'auto'] });
