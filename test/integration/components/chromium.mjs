import { chromium } from 'playwright-core';
import { aptInstall, findOnPath } from './install-support.mjs';

/** The path of the Chromium on PATH. If there is none, Debian's is installed. */
export async function chromiumBinary() {
  if (!findOnPath('chromium')) await aptInstall(['chromium', 'fonts-liberation']);
  return findOnPath('chromium');
}

/** A headless Chromium that can look up no host name, so that it reaches nothing by itself. */
export async function launchChromium() {
  return chromium.launch({
    executablePath: await chromiumBinary(),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--no-proxy-server',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
}
