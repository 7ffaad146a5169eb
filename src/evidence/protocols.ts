import type { Attributes } from '../model/span-view.js';
import { aws } from './aws/protocol.js';
import { database } from './database/protocol.js';
import { guard } from './guard/protocol.js';
import { http } from './http/protocol.js';
import { job } from './job/protocol.js';
import { mail } from './mail/protocol.js';
import { messaging } from './messaging/protocol.js';
import { receipt } from './messaging/receipt.js';
import type { CallReader, Protocol } from './protocol.js';
import { rpc } from './rpc/protocol.js';
import { tool } from './tool/protocol.js';

/** A span that several could read as a call is the first one's. */
export const PROTOCOLS: readonly Protocol[] = [http, guard, tool, aws, rpc, database, mail, messaging, job, receipt];

export const MARKS = PROTOCOLS.flatMap(({ marks }) => marks);

const READERS = PROTOCOLS.flatMap(({ calls }) => calls ?? []);

export function readerOf(attributes: Attributes): CallReader | undefined {
  for (const reader of READERS) if (reader.methodOf(attributes) !== undefined) return reader;
  return undefined;
}
