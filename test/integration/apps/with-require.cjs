const stop = require('./tracing.cjs')(require('retry-audit').RetryAuditProcessor);

require('./job.cjs')().then(stop);
