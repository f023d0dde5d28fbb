import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { cheapestScopes } from '../../controller/app/observe/child-listing.ts';
import { Echoes } from '../../controller/app/observe/echoes.ts';
import { FRESH_MS, ScanPending, SharedScan } from '../../controller/app/observe/shared-scan.ts';
import { Slots } from '../../controller/app/slots.ts';
import { inactiveSets } from '../../controller/fence/inactive-sets.ts';

const describeFailure = (error) => (error instanceof ScanPending ? 'pending' : error.message);

describe('a shared scan', () => {
  beforeEach(() => void vi.useFakeTimers({ toFake: ['performance', 'setTimeout', 'clearTimeout'] }));
  afterEach(() => void vi.useRealTimers());

  /** Each scan takes 100 ms, and gives its number and its scopes. */
  function scanner(fails = false) {
    const woken: string[] = [];
    let count = 0;
    const scans = new SharedScan<string, string>({
      async scan(scopes) {
        const result = `${++count}: ${[...scopes].join()}`;
        await new Promise((resolve) => setTimeout(resolve, 100));
        return fails ? Promise.reject(new Error('forbidden')) : result;
      },
      gatherMs: () => 0,
      isBusy: () => false,
      wake: (app) => woken.push(app),
    });
    const ask = (app: string, scope = app) => scans.resultFor(app, [scope]).catch(describeFailure);
    return { scans, ask, woken };
  }

  test('serves those who asked before it began, and gives latecomers the next once those are done', async () => {
    const { scans, ask, woken } = scanner();
    expect(await Promise.all([ask('a'), ask('b')])).toEqual(['pending', 'pending']);
    await vi.advanceTimersByTimeAsync(50);
    await Promise.all([ask('late', 'a'), ask('a')]);
    await vi.advanceTimersByTimeAsync(60);
    expect([woken, await ask('a'), await ask('late', 'a')]).toEqual([['a', 'b'], '1: a,b', 'pending']);
    await vi.advanceTimersByTimeAsync(200);
    expect(woken).toEqual(['a', 'b']);
    ['a', 'b'].forEach((app) => scans.forget(app));
    await vi.advanceTimersByTimeAsync(100);
    expect(await ask('late', 'a')).toBe('2: a');
  });

  test('that one slow app goes on using holds up the next only while it is fresh', async () => {
    const { ask, woken } = scanner();
    await ask('slow');
    await vi.advanceTimersByTimeAsync(100);
    await ask('next');
    await vi.advanceTimersByTimeAsync(FRESH_MS + 200);
    expect(woken).toEqual(['slow', 'next']);
  });

  test.for<[string, (scans: SharedScan<string, string>) => unknown, string]>([
    ['once it is old', () => vi.advanceTimersByTimeAsync(FRESH_MS), 'a'],
    ['in a later reconcile', (scans) => scans.forget('a'), 'a'],
    ['for a namespace that it left out', () => {}, 'elsewhere'],
  ])('is not used %s', async ([, meanwhile, scope]) => {
    const { scans, ask } = scanner();
    await ask('a');
    await vi.advanceTimersByTimeAsync(100);
    expect(await ask('a')).toBe('1: a');
    await meanwhile(scans);
    expect(await ask('a', scope)).toBe('pending');
  });

  test.for([
    [false, 'pending', '2: a'],
    [true, 'forbidden', 'forbidden'],
  ] as const)(
    'is repeated for an app that needs more, unless it failed (%s)',
    async ([fails, first, then]) => {
      const { scans, ask } = scanner(fails);
      await ask('a');
      await vi.advanceTimersByTimeAsync(100);
      expect(await scans.askAgain('a', ['a']).catch(describeFailure)).toBe(first);
      await vi.advanceTimersByTimeAsync(100);
      expect(await ask('a')).toBe(then);
    },
  );

  test('that fails is a failure for each app', async () => {
    const { ask } = scanner(true);
    await Promise.all([ask('a'), ask('b')]);
    await vi.advanceTimersByTimeAsync(100);
    expect([await ask('a'), await ask('b')]).toEqual(['forbidden', 'forbidden']);
  });
});

test.for([
  [true, 0, ['a'], ['a']],
  [true, 10, ['a', 'b'], [undefined]],
  [true, 5000, ['a', 'b'], ['a', 'b']],
  [true, 5000, ['a', undefined], [undefined]],
  [false, 10, ['a', 'b'], []],
  [false, 10, [undefined], [undefined]],
])(
  'a kind (namespaced: %s) of %i objects, wanted in %j, is listed in %j',
  ([namespaced, size, wanted, listed]) => {
    expect(cheapestScopes({ namespaced }, size, new Set(wanted))).toEqual(listed);
  },
);

test('a rollback waits only for other rollbacks, and a cutover for both', () => {
  const slots = new Slots(1);
  const woken: string[] = [];
  const take = (id: string) => slots.take(id, id.startsWith('back'), () => woken.push(id));
  expect(['over-1', 'over-2', 'back-1', 'back-2'].map(take)).toEqual([true, false, true, false]);
  slots.giveBack('over-1');
  expect(woken).toEqual([]);
  slots.giveBack('back-1');
  expect([woken, take('back-2'), take('over-2')]).toEqual([['back-2'], true, false]);
  slots.giveBack('back-2');
  expect(woken).toEqual(['back-2', 'over-2']);
});

test.for([
  [0, 0],
  [2000, 1],
  [50_000, 16],
])('%i inactive objects fit in %i InactiveSets, far below the limit of an object', ([count, expected]) => {
  const rows = Array.from({ length: count }, (_, index) => ({
    appName: `app-${index}`,
    keys: [`Widget.widgets.example.com app-${index}/widget`],
  }));
  const sets = inactiveSets({ name: 'm', uid: 'u' }, [...rows, { appName: 'active', keys: [] }]);
  expect(sets).toHaveLength(expected);
  expect(sets.filter((set) => JSON.stringify(set).length > 512 << 10)).toEqual([]);
  expect(new Set(sets.flatMap(({ spec }) => Object.entries(spec.objects).map(String)))).toEqual(
    new Set(rows.map(({ appName, keys }) => `${keys[0]},${appName}`)),
  );
});

test("a change during a reconcile wakes the app after it, unless it is that reconcile's own write", async () => {
  const echoes = new Echoes();
  const woken: string[] = [];
  const at = (resourceVersion: string) => ({
    apiVersion: 'v1',
    kind: 'Widget',
    metadata: { name: 'web', uid: 'u', resourceVersion },
  });
  const watch = (app: string, version: string) =>
    echoes.wake(app, at(version), () => woken.push(`${app} ${version}`));
  const reconcile = echoes.during('shop', async () => {
    for (const version of ['1', '2', '3']) watch('shop', version);
    watch('blog', '2');
    echoes.wrote('shop', at('2'));
    expect(woken).toEqual(['blog 2']);
    throw new Error('refused');
  });
  await expect(reconcile).rejects.toThrow('refused');
  watch('shop', '4');
  expect(woken).toEqual(['blog 2', 'shop 1', 'shop 3', 'shop 4']);
});

test('a change that has waited for a reconcile keeps the time at which it was seen', async () => {
  vi.setSystemTime(1000);
  onTestFinished(() => void vi.useRealTimers());
  const [echoes, wake] = [new Echoes(), vi.fn()];
  await echoes.during('shop', async () => {
    echoes.wake('shop', { apiVersion: 'v1', kind: 'Widget', metadata: { name: 'web' } }, wake);
    vi.setSystemTime(5000);
  });
  expect(wake.mock.calls).toEqual([[1000]]);
});
