import { createServer, type RequestListener } from 'node:http';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { connectFromText } from '../../controller/kube/config.ts';
import { callEndpoint, type EndpointCall } from '../../controller/kube/endpoint.ts';
import { splitLines } from '../../controller/kube/lines.ts';
import { compressing } from '../../controller/kube/packer.ts';
import { proxyFromEnvironment } from '../../controller/kube/proxy.ts';
import { type Result, WorkQueue } from '../../controller/kube/queue.ts';
import { Throttle } from '../../controller/kube/throttle.ts';
import { leaseName } from '../../controller/manager/leader.ts';
import { listenForTest } from '../support/relay.ts';

describe('on a fake clock', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  /** A queue whose runs take 10 ms. */
  function queueOf(concurrency: number, outcome: (run: number) => Result = () => ({ type: 'done' })) {
    const runs: string[] = [];
    const times: number[] = [];
    const errors: unknown[] = [];
    const run = async (key: string) => {
      runs.push(key);
      times.push(performance.now());
      await new Promise((resolve) => setTimeout(resolve, 10));
      return outcome(runs.length);
    };
    const queue = new WorkQueue({ concurrency, run, onError: (_key, error) => errors.push(error) });
    return { queue, runs, times, errors };
  }

  test('the queue merges adds and keeps the higher priority', async () => {
    const { queue, runs } = queueOf(1);
    for (const key of ['a', 'a', 'b', 'c', 'b']) queue.add(key);
    queue.add('c', 5);
    queue.add('c', -1);
    expect(queue.depth).toBe(3);
    await vi.runAllTimersAsync();
    expect(runs).toEqual(['a', 'c', 'b']);
  });

  test('the queue tells how long its oldest key has waited for a worker', async () => {
    const { queue } = queueOf(1);
    for (const key of ['a', 'b']) queue.add(key);
    await vi.advanceTimersByTimeAsync(4);
    queue.add('c', 5);
    queue.add('b', 1);
    await vi.advanceTimersByTimeAsync(11);
    expect(queue.waitedMs).toBe(15);
    await vi.advanceTimersByTimeAsync(10);
    expect(queue.waitedMs).toBe(0);
  });

  test('a delayed add can be brought forward, and not put off', async () => {
    const { queue, times } = queueOf(1);
    for (const ms of [1000, 100, 500]) queue.addAfter('a', ms);
    await vi.runAllTimersAsync();
    expect(times).toEqual([100]);
  });

  test('adds during a run give one more run, after it', async () => {
    const { queue, times } = queueOf(4);
    queue.add('a');
    await vi.advanceTimersByTimeAsync(5);
    queue.add('a');
    queue.add('a', 1);
    await vi.runAllTimersAsync();
    expect(times).toEqual([0, 10]);
  });

  test('a key that throws backs off up to 30 s, and a success starts it afresh', async () => {
    const { queue, times, errors } = queueOf(1, (run) => {
      if (run === 13) return { type: 'wait', ms: 7000 };
      if (run === 15) return { type: 'done' };
      throw new Error('no');
    });
    queue.add('a');
    await vi.runAllTimersAsync();
    const pauses = times.slice(1).map((time, index) => time - times[index]! - 10);
    expect(pauses.slice(0, 3).map((ms, index) => ms >= 100 * 2 ** index && ms <= 125 * 2 ** index)).toEqual([
      true,
      true,
      true,
    ]);
    expect(pauses.slice(11, 13)).toEqual([30_000, 7000]);
    expect(pauses[13]).toBeLessThanOrEqual(125);
    expect(errors).toHaveLength(13);
  });

  test('stopping finishes what runs and drops the rest', async () => {
    const { queue, runs } = queueOf(1, () => ({ type: 'retry' }));
    ['a', 'b'].forEach((key) => queue.add(key));
    await vi.advanceTimersByTimeAsync(5);
    const stoppedAt = queue.stop().then(() => performance.now());
    queue.add('c');
    await vi.runAllTimersAsync();
    expect([runs, await stoppedAt]).toEqual([['a'], 10]);
  });

  test('an express key runs at once though every worker is busy, also if it was already waiting', async () => {
    const started: string[] = [];
    const run = async (key: string): Promise<Result> => {
      started.push(`${key} ${performance.now()}`);
      await new Promise((resolve) => setTimeout(resolve, 10));
      return { type: 'done' };
    };
    const queue = new WorkQueue({ concurrency: 1, expressFrom: 5, run, onError: () => {} });
    for (const key of ['a', 'b', 'c']) queue.add(key);
    queue.add('b', 5);
    await vi.runAllTimersAsync();
    expect(started).toEqual(['a 0', 'b 0', 'c 10']);
  });

  test('the throttle allows a burst, then its rate, with urgent requests first', async () => {
    const throttle = new Throttle(2);
    const admitted: string[] = [];
    for (const name of ['a', 'b', 'c', 'd', 'urgent', 'foremost']) {
      void Promise.resolve(throttle.admit(name === 'foremost' ? name : name === 'urgent')).then(() =>
        admitted.push(`${name} ${performance.now()}`),
      );
    }
    await vi.runAllTimersAsync();
    expect(admitted).toEqual(['a 0', 'b 0', 'foremost 500', 'urgent 1000', 'c 1500', 'd 2000']);
  });

  test('the throttle gives every lane a share, and most to the first', async () => {
    const throttle = new Throttle(1);
    const admitted: string[] = [];
    for (const urgency of ['foremost', true, false] as const) {
      for (let count = 0; count < 100; count++)
        void Promise.resolve(throttle.admit(urgency)).then(() => admitted.push(String(urgency)));
    }
    await vi.runAllTimersAsync();
    const among = (lane: string) => admitted.slice(0, 100).filter((each) => each === lane).length;
    expect(among('foremost')).toBeGreaterThan(70);
    expect(Math.min(among('true'), among('false'))).toBeGreaterThan(10);
  });
});

test('lines come out whole wherever the network cuts them', () => {
  const line = fc.string({ unit: 'grapheme', minLength: 1 });
  const property = fc.property(fc.array(line), fc.integer({ min: 1, max: 9 }), (lines, size) => {
    const bytes = Buffer.from(lines.map((each) => `${each}\n`).join(''));
    const seen: string[] = [];
    const feed = splitLines((each) => seen.push(each));
    for (let at = 0; at < bytes.length; at += size) feed(bytes.subarray(at, at + size));
    expect(seen).toEqual(lines);
  });
  fc.assert(property, { seed: 1 });
});

test.for([
  ['https://api.example.com', '', true],
  ['http://api.example.com', '', false],
  ['https://127.0.0.1:6443', '', false],
  ['https://[::1]:6443', '', false],
  ['https://api.example.com', 'a.test, example.com', false],
  ['https://api.example.com', '.example.com:443', false],
  ['https://notexample.com', 'example.com', true],
  ['https://192.0.2.1', '192.0.2.0/24', false],
  ['https://192.0.2.1', '198.51.100.0/24,192.0.2.0/99', true],
] as const)('HTTPS_PROXY applies to %s with NO_PROXY=%j: %s', ([server, exempt, proxied]) => {
  const proxy = proxyFromEnvironment(new URL(server), { HTTPS_PROXY: 'proxy.test:3128', no_proxy: exempt });
  expect(proxy).toBe(proxied ? 'http://proxy.test:3128' : undefined);
});

describe('a kubeconfig from a Secret', () => {
  const kubeconfig = (user: object, cluster: object = {}) =>
    JSON.stringify({
      'current-context': 'x',
      contexts: [{ name: 'x', context: { cluster: 'x', user: 'x' } }],
      clusters: [{ name: 'x', cluster: { server: 'https://cluster.invalid', ...cluster } }],
      users: [{ name: 'x', user }],
    });

  test.for([
    ['uses exec', kubeconfig({ exec: { apiVersion: 'v1', command: 'no-such-plugin' } })],
    ['uses auth-provider', kubeconfig({ 'auth-provider': { name: 'oidc' } })],
    ['uses tokenFile', kubeconfig({ tokenFile: 'no-such-file' })],
    ['uses client-certificate, client-key', kubeconfig({ 'client-certificate': 'a', 'client-key': 'b' })],
    ['uses certificate-authority', kubeconfig({}, { 'certificate-authority': 'no-such-file' })],
    ['is not a kubeconfig: users.0.user.token', kubeconfig({ token: 5 })],
    ['sets no current-context', ''],
    ['has no context "gone"', 'current-context: gone'],
  ] as const)('is refused if it %s', async ([message, text]) => {
    await expect(connectFromText(text, { source: 'the Secret' })).rejects.toThrow(`the Secret ${message}`);
  });

  test('is not quoted in a syntax error', async () => {
    await expect(connectFromText('a: b\ntoken: hunter2: x')).rejects.toThrow(
      /^the kubeconfig is not valid YAML at line 2$/,
    );
  });
});

test('a selector has its own Lease, however it is spelt', () => {
  expect(leaseName('a=1, b=2')).toBe(leaseName('b=2,a=1'));
  expect(new Set([undefined, 'a=1', 'a=2'].map(leaseName)).size).toBe(3);
});

describe("a user's endpoint", () => {
  async function call(handler: RequestListener, changes: Partial<EndpointCall> = {}) {
    const url = `http://127.0.0.1:${await listenForTest(createServer(handler))}/hook?key=secret`;
    return callEndpoint({ url, timeoutMs: 30_000, maxReplyBytes: 100, ...changes });
  }

  test('gets the body and the token, and int64 values survive', async () => {
    const body = { big: 9007199254740993n };
    const echo: RequestListener = (request, reply) =>
      request.headers.authorization === 'Bearer t' && request.method === 'POST'
        ? request.pipe(reply)
        : reply.end();
    expect(await call(echo, { body, bearerToken: 't' })).toEqual(body);
    expect(await call(echo, { emptyReplyOk: true })).toBeNull();
  });

  test.for<[string, RequestListener, Partial<EndpointCall>?]>([
    ['answered 500: broken', (_, reply) => reply.writeHead(500).end('broken')],
    [
      'answered 307, and redirects are not followed',
      (_, reply) => reply.writeHead(307, { location: '/' }).end(),
    ],
    ['sent more than 100 bytes', (_, reply) => reply.write('x'.repeat(101))],
    ['did not answer in JSON', (_, reply) => reply.end()],
    ['did not answer within 100 ms', (_, reply) => reply.write('['), { timeoutMs: 100 }],
  ])('fails, without its query in the message, if it %s', async ([message, handler, changes]) => {
    await expect(call(handler, changes)).rejects.toThrow(`/hook ${message}`);
  });
});

test('a cache compresses only once it holds much, and reads back what it packed either way', () => {
  let held = 0;
  const packer = compressing(() => held);
  const text = JSON.stringify({ notes: 'größe 大 😀 '.repeat(100) });
  const small = packer.pack(text);
  held = 2 ** 30;
  const large = packer.pack(text);
  expect(small).toBe(text);
  expect(large.length).toBeLessThan(text.length / 2);
  expect([packer.unpack(small), packer.unpack(large)]).toEqual([text, text]);
});
