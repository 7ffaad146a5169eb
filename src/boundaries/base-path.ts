// A service may live under a path such as /v1. The paths that it names may then start from there or from the root.

export const DISCOVERY_PATHS = ['/api/limits', '/.well-known/limits'];

/** Without a trailing slash, so empty at the root. The URL of a discovery document stands for its service. */
export function basePathOf({ pathname }: URL): string {
  const path = pathname.replace(/\/+$/, '');
  const discoveryPath = DISCOVERY_PATHS.find((each) => path.endsWith(each));
  return path.slice(0, path.length - (discoveryPath?.length ?? 0));
}

export function isUnder(base: string, path: string): boolean {
  return path === base || path.startsWith(`${base}/`);
}

/** The URL as it would be if its path started from the base. `undefined` if it does so already. */
export function movedUnder(base: string, url: URL): URL | undefined {
  return isUnder(base, url.pathname) ? undefined : new URL(url.origin + base + url.pathname + url.search);
}
