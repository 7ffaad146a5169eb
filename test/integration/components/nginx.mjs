import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { aptUnpack, cached } from './install-support.mjs';
import { answersOk, freeEndpoint, startProcess, temporaryFolder } from './processes.mjs';

/** The path of Debian's nginx, unpacked if it is missing. */
export async function nginxBinary() {
  // The Debian release decides the version.
  const release = await readFile('/etc/os-release', 'utf8');
  return join(await cached('nginx', release, (target) => aptUnpack('nginx', target)), 'usr', 'sbin', 'nginx');
}

/** Starts nginx as a proxy to the `backends`, which are endpoints, with further `directives` for its location. */
export async function startNginx(backends, directives = '') {
  const folder = temporaryFolder();
  const endpoint = await freeEndpoint();
  const temporaryPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (name) => `${name}_temp_path ${join(folder, name)};`,
  );
  // With no master process, a SIGKILL leaves no worker behind.
  const config = `
    daemon off;
    error_log stderr;
    master_process off;
    pid ${join(folder, 'nginx.pid')};
    events {}
    http {
      access_log off;
      ${temporaryPaths.join('\n')}
      upstream backends { ${backends.map((backend) => `server ${backend};`).join(' ')} }
      server {
        listen ${endpoint};
        location = /ready { return 204; }
        location / { proxy_pass http://backends; ${directives} }
      }
    }`;
  await writeFile(join(folder, 'nginx.conf'), config);
  const url = `http://${endpoint}`;
  const server = await startProcess(await nginxBinary(), ['-e', 'stderr', '-p', folder, '-c', 'nginx.conf'], {
    ready: () => answersOk(`${url}/ready`),
  });
  return Object.assign(server, { endpoint, url });
}
