import { join } from 'node:path';
import { beforeAll, test } from 'vitest';
import { ROOT } from '../support/processes.mjs';
import { run } from './components/install-support.mjs';
import { agentsPython, CLIENT, clientPython } from './components/python-guard.mjs';
import { pythonPrograms } from './components/python-recipes.mjs';

// Ruff finds every Python file that git does not ignore.
const RUFF = ['--no-cache', '--config', join(ROOT, 'test/integration/components/python-ruff.toml'), '.'];

let program;
beforeAll(async () => {
  program = await pythonPrograms();
});

test('all Python passes ruff check', () => run(program('ruff'), ['check', ...RUFF], { cwd: ROOT }));

test('all Python is formatted', () =>
  run(program('ruff'), ['format', '--diff', '--exclude=*.md', ...RUFF], { cwd: ROOT }));

const mypy = (args, env) => run(program('mypy'), ['--strict', '--cache-dir=/dev/null', ...args], { cwd: ROOT, env });

test("the examples and the drill's hook pass strict mypy", () =>
  mypy(['examples', 'src/hosts/drill/python', '--exclude=examples/guard']));

test("the guard's client and its tests pass strict mypy", async () =>
  mypy([
    '--python-executable',
    await clientPython(),
    '--python-version=3.10',
    'clients/python/src',
    'clients/python/tests',
  ]));

test("the guard's examples pass strict mypy, against the real frameworks", async () =>
  mypy(['--python-executable', await agentsPython(), 'examples/guard'], { MYPYPATH: join(CLIENT, 'src') }));
