// On libsql under Node 20, and on node:sqlite under a later one. The integration tests add the other stores.
import { describe } from 'vitest';
import { contract } from './contract/index.mjs';
import { sqliteStore } from './support/stores.mjs';

describe(process.getBuiltinModule('node:sqlite') ? 'node:sqlite' : 'libsql', () => contract(sqliteStore));
