import { guarded } from './hub.js';

/**
 * The http instrumentation patches node:http when something requires it, which an ES module never does. So it is
 * required here, once the set-up that is running has registered its instrumentations.
 */
export function cueHttpInstrumentation(): void {
  queueMicrotask(() =>
    guarded(() => {
      const { createRequire, syncBuiltinESMExports } = process.getBuiltinModule('node:module');
      const load = createRequire(process.execPath);
      const modules = ['node:http', 'node:https'].map((name) => load(name) as typeof import('node:http'));
      // `import { request }` keeps the function that it first saw, until it is told of the instrumentation's.
      if (modules.some(({ request }) => '__wrapped' in request || request.name !== 'request')) syncBuiltinESMExports();
    }),
  );
}
