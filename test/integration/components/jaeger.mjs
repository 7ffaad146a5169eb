import { join } from 'node:path';
import { cached, go, micromambaCreate } from './install-support.mjs';

const MODULE = 'github.com/jaegertracing/jaeger@v1.75.0';

/** The path of Jaeger, built if it is missing. It takes OTLP and answers queries; its Go module has no UI. */
export async function jaegerBinary() {
  const folder = await cached('jaeger', MODULE, async (target) => {
    // `go install` refuses a module that has a replace directive, so the build runs in the module's own folder.
    const { stdout } = await go(['mod', 'download', '-json', MODULE], { cwd: target });
    await go(['build', '-trimpath', '-ldflags=-s -w', '-o', join(target, 'jaeger'), './cmd/jaeger'], {
      cwd: JSON.parse(stdout).Dir,
    });
  });
  return join(folder, 'jaeger');
}

/** The path of an older Jaeger that has the UI but takes no OTLP, installed if it is missing. */
export async function jaegerUiBinary() {
  return join(await micromambaCreate('jaeger-ui', ['jaeger-all-in-one=1.31.0']), 'bin', 'jaeger-all-in-one');
}
