import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { accessSync, constants, existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';

export function cacheFolder() {
  return resolve(process.env.RETRY_AUDIT_CACHE ?? join(homedir(), '.cache', 'retry-audit'));
}

/** Resolves with `{ stdout, stderr }`. Rejects, with the output, unless the command exits with 0. */
export function run(command, args, { cwd, env } = {}) {
  return new Promise((done, fail) => {
    const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr']) {
      child[stream].setEncoding('utf8').on('data', (text) => {
        output[stream] += text;
      });
    }
    child.on('error', (cause) => fail(new Error(`Cannot run ${command}: ${cause.message}`, { cause })));
    child.on('close', (code, signal) => {
      if (code === 0) return done(output);
      const tail = `${output.stdout}${output.stderr}`.slice(-8000);
      fail(new Error(`${[command, ...args].join(' ')} ended with ${code ?? signal}\n${tail}`));
    });
  });
}

/**
 * Returns the cache's folder for `name` and `key`, calling `install(folder)` first if there is none.
 * The folder gets its name only once it is complete, so an interrupted install is never taken for a finished one.
 */
export async function cached(name, key, install) {
  const folder = join(cacheFolder(), `${name}-${digest(key)}`);
  if (existsSync(folder)) return folder;
  await mkdir(cacheFolder(), { recursive: true });
  const partial = await mkdtemp(`${folder}.partial-`);
  try {
    await install(partial);
    await rename(partial, folder).catch((error) => {
      // Another process may have finished the same install first.
      if (!existsSync(folder)) throw error;
    });
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
  return folder;
}

/** Runs `go` at the lowest priority: a build takes every core for minutes. */
export function go(args, { cwd, env } = {}) {
  return run('nice', ['-n', '19', 'go', ...args], { cwd, env: { CGO_ENABLED: '0', GOWORK: 'off', ...env } });
}

export function findOnPath(program) {
  for (const folder of (process.env.PATH ?? '').split(delimiter)) {
    try {
      accessSync(join(folder, program), constants.X_OK);
      return join(folder, program);
    } catch {}
  }
  return undefined;
}

/** Installs Debian packages system-wide, which needs root. */
export async function aptInstall(packages) {
  const env = { DEBIAN_FRONTEND: 'noninteractive' };
  await run('apt-get', ['update'], { env });
  await run('apt-get', ['install', '-y', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=300', ...packages], {
    env,
  });
}

/** Unpacks one Debian package into `folder`. Unlike an install, this starts no service and needs no root. */
export async function aptUnpack(name, folder) {
  const download = () => run('apt-get', ['download', name], { cwd: folder });
  // A new machine has no package lists, and an old one has stale ones.
  await download().catch(() => run('apt-get', ['update']).then(download));
  const archive = join(
    folder,
    (await readdir(folder)).find((file) => file.endsWith('.deb')),
  );
  await run('dpkg-deb', ['--extract', archive, folder]);
  await rm(archive);
}

/** Like `cached`, for an environment that records its own path and cannot be renamed: a marker says it is complete. */
export async function cachedInPlace(name, key, install) {
  const folder = join(cacheFolder(), `${name}-${digest(key)}`);
  const marker = join(folder, '.complete');
  if (existsSync(marker)) return folder;
  await rm(folder, { recursive: true, force: true });
  await install(folder);
  await writeFile(marker, '');
  return folder;
}

/** Returns the prefix of a cached conda-forge environment that holds `specs`. */
export function micromambaCreate(name, specs) {
  return cachedInPlace(name, specs.join(' '), (folder) =>
    run('micromamba', ['create', '-y', '-q', '-p', folder, '--override-channels', '-c', 'conda-forge', ...specs]),
  );
}

function digest(key) {
  return createHash('sha256').update(key).digest('hex').slice(0, 12);
}
