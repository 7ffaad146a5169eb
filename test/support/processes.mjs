import { spawn } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** The environment without settings that would redirect telemetry or change the audit. */
export function cleanEnvironment(extra = {}) {
  const kept = Object.entries(process.env).filter(
    ([name]) => !/^(OTEL_|RETRY_AUDIT_|NODE_OPTIONS$|FORCE_COLOR$)/.test(name),
  );
  return { ...Object.fromEntries(kept), ...extra };
}

/** Starts a command. `done` resolves to its exit code, signal and output. */
export function start(command, args, { env, cwd = ROOT, input } = {}) {
  const child = spawn(command, args, { cwd, env: cleanEnvironment(env) });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr']) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  // A command may exit before it has read its input.
  child.stdin.on('error', () => {}).end(input);
  const done = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => resolve({ code, signal, ...output }));
  });
  return { child, output, done };
}

export const run = (command, args, options) => start(command, args, options).done;
export const runNode = (args, options) => run(process.execPath, args, options);

/** A folder that lasts for one test. The returned function writes a file there and gives its path. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'retry-audit-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const file = (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  return Object.assign(file, { folder });
}
