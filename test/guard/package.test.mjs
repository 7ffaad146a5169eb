// The built package, as a user's program sees it.
import { cpSync, existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import * as source from '../../src/guard/index.ts';
import { ROOT, run, runNode, scratch } from '../support/processes.mjs';

async function printed(script, options) {
  const { code, stdout, stderr } = await runNode(['--no-warnings', '-e', script], options);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return stdout.trim();
}

test('import and require give the same few names', async () => {
  const script = `import('retry-audit/guard').then((imported) => {
    const required = require('retry-audit/guard');
    console.log(Object.keys(required).filter((name) => imported[name] === required[name]).sort().join());
  })`;
  expect(await printed(script)).toBe('GuardError,NotExecuted,deriveRequestId,openGuard');
});

test('the processor loads neither the guard nor SQLite', async () => {
  const script = `require('retry-audit');
    const loaded = [...Object.keys(require.cache), ...process.moduleLoadList];
    console.log(loaded.filter((name) => /dist.guard.|libsql|sqlite/.test(name)));`;
  expect(await printed(script)).toBe('[]');
});

test('errors are recognised across two copies of the package', async () => {
  const other = createRequire(import.meta.url)('retry-audit/guard');
  expect(other.NotExecuted).not.toBe(source.NotExecuted);
  expect(new other.NotExecuted() instanceof source.NotExecuted).toBe(true);
  expect(new other.GuardError('GUARD_PENDING', '') instanceof source.GuardError).toBe(true);
  expect(new other.GuardError('GUARD_PENDING', '') instanceof source.NotExecuted).toBe(false);
  expect(new other.NotExecuted() instanceof class extends source.NotExecuted {}).toBe(false);
});

test('with no driver, the error says how to install one', async () => {
  const { folder } = scratch();
  cpSync(join(ROOT, 'dist'), join(folder, 'dist'), { recursive: true });
  mkdirSync(join(folder, 'node_modules'));
  for (const name of ['zod', '@opentelemetry']) {
    symlinkSync(join(ROOT, 'node_modules', name), join(folder, 'node_modules', name));
  }
  const script = `process.getBuiltinModule = () => undefined;
    require('./dist/guard').openGuard({ path: 'guard.db' }).catch((error) => console.log(error.code, error.message));`;
  const options = { cwd: folder, env: { NODE_PATH: '' } };
  expect(await printed(script, options)).toMatch(/^GUARD_DRIVER_MISSING .*npm install libsql/);
  expect(existsSync(join(folder, 'guard.db'))).toBe(false);
});

test('a guard that is never closed does not keep its process alive', async () => {
  const script = `require('retry-audit/guard').openGuard({ path: ':memory:', deadlineMs: 3_600_000 })
    .then((guard) => guard.execute({ requestId: 'a', action: 'pay', run: ({ signal }) => signal.aborted }))
    .then(({ result }) => console.log(result));`;
  expect(await printed(script)).toBe('false');
});

test('the types follow the guarded function', async () => {
  const flags = ['--ignoreConfig', '--noEmit', '--strict', '--module', 'nodenext', '--types', 'node', '--skipLibCheck'];
  const result = await run(join(ROOT, 'node_modules/.bin/tsc'), [...flags, 'test/fixtures/guard/typed.mts']);
  expect(result).toMatchObject({ code: 0, stdout: '' });
});
