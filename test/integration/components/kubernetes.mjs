import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { micromambaCreate, run } from './install-support.mjs';
import { answersOk, freeEndpoint, startProcess, temporaryFolder } from './processes.mjs';

/** The path of `kubectl`, `kube-apiserver` or `etcd`, installed if it is missing. */
export async function kubernetesBinary(name) {
  const prefix = await micromambaCreate('kubernetes', ['kubernetes-server=1.34', 'kubernetes-client=1.34', 'etcd=3']);
  return join(prefix, 'bin', name);
}

/** Starts an API server with no nodes: it validates and stores objects, and runs none. `stopAll` stops it. */
export async function startKubernetesApi() {
  const folder = temporaryFolder();
  const file = (name) => join(folder, name);

  const etcdUrl = `http://${await freeEndpoint()}`;
  const peerUrl = `http://${await freeEndpoint()}`;
  await startProcess(
    await kubernetesBinary('etcd'),
    [
      `--data-dir=${file('etcd')}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
    ],
    { ready: () => answersOk(`${etcdUrl}/health`) },
  );

  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  await writeFile(file('tokens.csv'), `${token},test,test\n`);
  await writeFile(file('accounts.key'), privateKey.export({ type: 'pkcs1', format: 'pem' }));
  // An empty file keeps kubectl away from the user's own clusters.
  await writeFile(file('kubeconfig'), '');

  const endpoint = await freeEndpoint();
  const [host, port] = endpoint.split(':');
  const client = await kubernetesBinary('kubectl');
  const kubectl = (...args) =>
    run(client, [
      `--kubeconfig=${file('kubeconfig')}`,
      `--cache-dir=${file('cache')}`,
      `--server=https://${endpoint}`,
      `--certificate-authority=${file('apiserver.crt')}`,
      `--token=${token}`,
      ...args,
    ]);

  await startProcess(
    await kubernetesBinary('kube-apiserver'),
    [
      `--etcd-servers=${etcdUrl}`,
      `--bind-address=${host}`,
      `--advertise-address=${host}`,
      `--secure-port=${port}`,
      // The reconciler refuses a loopback address.
      '--endpoint-reconciler-type=none',
      `--cert-dir=${folder}`,
      `--token-auth-file=${file('tokens.csv')}`,
      `--service-account-issuer=https://${endpoint}`,
      `--service-account-key-file=${file('accounts.key')}`,
      `--service-account-signing-key-file=${file('accounts.key')}`,
      '--service-cluster-ip-range=10.0.0.0/24',
    ],
    { ready: () => kubectl('get', '--raw=/readyz').then(() => kubectl('get', 'namespace', 'default')) },
  );
  return { kubectl };
}
