// Each program here waits for minutes after a fault, so its drill ends in time only if those waits are skipped.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { drill, ledgerUpstream, project } from '../support/drilling.mjs';
import { pythonPrograms } from './components/python-recipes.mjs';

async function drillPython(faults, program, files) {
  const python = (await pythonPrograms())('python');
  const { url } = await ledgerUpstream();
  const cwd = project({ 'test_app.py': `import os, time\nBANK = os.environ["BANK"]\n${program}`, ...files });
  const args = ['--faults', faults, '--round-timeout', '40', '--proxy', 'BANK', '--', python, 'test_app.py'];
  const { report, verdicts, stderr } = await drill(cwd, args, { BANK: url, PYTHONPATH: cwd });
  expect(report?.summary.notes, stderr).toEqual([]);
  const findings = report.findings.map(({ rule, route }) => `${rule} ${route}`).sort();
  return { cwd, verdicts, findings, rounds: report.summary.drill.rounds };
}

const BLOCKING = 'import requests\npost = lambda path, **options: requests.post(BANK + path, timeout=600, **options)';
const ASYNC = `import asyncio, httpx
async def post(path):
    async with httpx.AsyncClient(timeout=600, verify=False) as client:
        return await client.post(BANK + path)`;

describe('a client meets its own timeout, however long that is', () => {
  test.each(['requests', 'httpx'])('with %s', async (client) => {
    const program = `import ${client}
pay = lambda: ${client}.post(BANK + "/charges", json={"cents": 5}, timeout=600)
try: pay()
except ${client}.ReadTimeout: pay()`;
    expect((await drillPython('timeout', program)).verdicts).toEqual(['/charges repeats']);
  });

  test('in asyncio, where the earliest deadline comes first', async () => {
    const program = `${ASYNC}
async def main():
    try: await post("/charges")
    except httpx.ReadTimeout: await post("/charges")
    try: await asyncio.wait_for(post("/orders"), 300)
    except asyncio.TimeoutError: await post("/orders")
    try: await asyncio.wait_for(post("/notes"), 300)
    except httpx.ReadTimeout: await post("/notes")
asyncio.run(main())`;
    const { verdicts } = await drillPython('timeout', program);
    expect(verdicts).toEqual(['/charges repeats', '/orders repeats', '/notes holds']);
  });
});

test('a skipped wait counts as waited, and no more', async () => {
  const program = `${BLOCKING}
for path, seconds in [("/patient", 600), ("/exact", 1), ("/hasty", 0.01)]:
    if post(path).status_code == 429:
        time.sleep(seconds)
        post(path)`;
  expect((await drillPython('429', program)).findings).toEqual(['retry-after-ignored /hasty']);
});

test.each([
  [
    'tasks',
    `${ASYNC}
async def resend(path, seconds):
    await asyncio.sleep(seconds)
    await post(path)
async def main():
    if all(reply.is_error for reply in await asyncio.gather(post("/patient"), post("/hasty"))):
        await asyncio.gather(resend("/patient", 600), resend("/hasty", 0.02))
asyncio.run(main())`,
  ],
  [
    'threads',
    `${BLOCKING}
import threading
refused = threading.Event()
def hasty():
    is_refused = post("/hasty").status_code == 429
    refused.set()
    threading.Event().wait(0.2)
    if is_refused: post("/hasty")
threading.Thread(target=hasty).start()
refused.wait()
if post("/patient").status_code == 429:
    time.sleep(1)
    post("/patient")`,
  ],
])('of two %s, the wait of one does not count for the other', async (_, program) => {
  expect((await drillPython('429', program)).findings).toEqual(['retry-after-ignored /hasty']);
});

test('a lease that a skipped wait has aged is not a repeat when a later test renews it', async () => {
  const program = `${BLOCKING}
expiry = 0
def call(path):
    global expiry
    if time.time() > expiry:
        try: requests.post(BANK + "/leases", json={"owner": "a"}, timeout=30)
        except requests.Timeout: pass
        expiry = time.time() + 25
    try: requests.post(BANK + path, timeout=30)
    except requests.Timeout: pass
for name in ("notes", "tags", "stars"):
    os.environ["PYTEST_CURRENT_TEST"] = f"test_app.py::test_{name} (call)"
    call("/" + name)`;
  expect((await drillPython('timeout', program)).findings).toEqual([]);
});

test('a client with no timeout never sees one, and a test that mocks the file system loses no other reply', async () => {
  const program = `${BLOCKING}
from unittest import mock
try: requests.post(BANK + "/notes")
except requests.Timeout: requests.post(BANK + "/notes")
except requests.ConnectionError: pass
with mock.patch("os.path.exists", return_value=True):
    try: post("/charges")
    except requests.Timeout: print(post("/charges").ok, file=open("seen", "w"))`;
  const { verdicts, cwd } = await drillPython('timeout', program);
  expect([verdicts, readFileSync(join(cwd, 'seen'), 'utf8')]).toEqual([['/charges repeats', '/notes holds'], 'True\n']);
});

test('a skipped wait moves the clocks that keys, payloads and budgets are made from', async () => {
  const program = `${BLOCKING}
from datetime import datetime
def twice(send, budget=1000):
    start = time.monotonic()
    if not send().ok:
        time.sleep(300)
        if time.monotonic() - start < budget: send()
def keyed(path, clock): twice(lambda: post(path, headers={"Idempotency-Key": path + clock()}))
keyed("/epoch", lambda: str(int(time.time() / 60)))
keyed("/datetime", lambda: f"{datetime.now():%H%M}")
keyed("/strftime", lambda: time.strftime("%H%M"))
twice(lambda: post("/stamped", json={"timestamp": time.time()}))
twice(lambda: post("/budgeted"), budget=200)`;
  expect((await drillPython('502', program)).findings).toEqual([
    'key-changed /datetime',
    'key-changed /epoch',
    'key-changed /strftime',
    'unsafe-retry /stamped',
  ]);
});

test('an asyncio backoff is skipped, and a deadline that falls inside it still ends the call', async () => {
  const program = `${ASYNC}
async def twice(path):
    if (await post(path)).is_error:
        await asyncio.sleep(300)
        await post(path)
async def main():
    await asyncio.gather(twice("/charges"), twice("/orders"))
    await asyncio.wait_for(twice("/notes"), 200)
asyncio.run(main())`;
  const { verdicts } = await drillPython('502', program);
  expect(verdicts).toEqual(['/charges repeats', '/orders repeats', '/notes holds']);
});

test('a sleep that the plain run has too is real, and so is a poll that follows a fault', async () => {
  const program = `${BLOCKING}
import threading
def wait_for_work(name, pauses):
    work = threading.Timer(0.1, lambda: None)
    work.start()
    for _ in range(pauses): time.sleep(0.4)
    print(name, not work.is_alive(), file=open("seen", "a"))
has_failed = not post("/charges").ok
wait_for_work("usual", 1)
if has_failed: wait_for_work("poll", 3)`;
  const { cwd } = await drillPython('502', program);
  expect(readFileSync(join(cwd, 'seen'), 'utf8')).toBe('usual True\nusual True\npoll True\n');
});

test("a test's own check after a write costs no round, and a read in the same call does", async () => {
  const program = `${BLOCKING}
def export():
    for _ in range(2):
        post("/exports")
        if requests.get(BANK + "/jobs").ok: return
def test_note():
    post("/notes")
    requests.get(BANK + "/stock").raise_for_status()
def test_export():
    export()
test_note()
test_export()`;
  const { verdicts, rounds } = await drillPython('502', program);
  expect([verdicts, rounds]).toEqual([['/exports repeats', '/notes holds'], 2]);
});

test("the project's own sitecustomize runs in every round, and the clock functions still act as built-ins", async () => {
  const program = `${BLOCKING}
import pickle, sitecustomize
class Timer: now, pause = time.time, time.sleep
Timer().pause(0)
assert sitecustomize.IS_OURS and Timer().now() and pickle.loads(pickle.dumps(time.time)) is time.time
post("/charges").ok or post("/charges")`;
  const { verdicts } = await drillPython('502', program, { 'sitecustomize.py': 'IS_OURS = True' });
  expect(verdicts).toEqual(['/charges repeats']);
});
