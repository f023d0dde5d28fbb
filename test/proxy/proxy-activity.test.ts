import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import type { ProxyLease } from '../../controller/api/proxy-lease.ts';
import { absentOperator, undeclaredInactive } from '../../controller/app/decide/proxies.ts';
import type { App } from '../../controller/app/model/app.ts';
import type { Member } from '../../controller/app/model/member.ts';
import { isDrained } from '../../controller/app/model/proxies.ts';
import { Activity } from '../../controller/proxy/activity.ts';

const type = { apiVersion: 'shop.example.com/v2', kind: 'Widget' };
const metadata = {
  namespace: 'shop',
  name: 'web',
  uid: 'u',
  resourceVersion: '7',
  annotations: { 'shadowshift.dev/state': 'draining' },
};
const member = {
  kind: { side: 'Target', resource: type, operator: { standby: 'Proxy', inactive: 'Hide' } },
  stored: { metadata },
} as unknown as Member;
const appWith = (leases: Partial<ProxyLease>[], comparesVersions = false) =>
  ({
    name: 'shop',
    setup: {},
    proxies: {
      comparesVersions,
      leases: leases.map((each) => ({ side: 'Target', watching: [type], drained: [], ...each })),
    },
  }) as unknown as App;

test('a proxy reports an object as drained only after the writes that began before', async () => {
  const activity = new Activity();
  let finish = () => {};
  void activity.writing(new Promise<void>((resolve) => (finish = resolve)));
  activity.noteDrain(metadata, false);
  void activity.writing(new Promise(() => {}));
  await setImmediate();
  expect(isDrained(appWith([{ drained: activity.report.drained }]).proxies, [member])).toBe(false);
  finish();
  await setImmediate();
  expect(isDrained(appWith([{ drained: activity.report.drained }]).proxies, [member])).toBe(true);
});

test.each([
  ['no proxy', [], false],
  ['a receipt for an earlier version', [{ drained: ['u@6'] }], false],
  ['a receipt for a later version', [{ drained: ['u@10'] }], true],
  ['a receipt for another object', [{ drained: ['v@7'] }], false],
  ['a second proxy without a receipt', [{ drained: ['u@7'] }, {}], false],
  ['a second proxy whose operator does not lead', [{ drained: ['u@7'] }, { watching: [] }], true],
])('with %s, the drain ends early: %j gives %s', (_, leases, expected) => {
  expect(isDrained(appWith(leases).proxies, [member])).toBe(expected);
});

const first = (version: string) => ({ watching: [{ ...type, apiVersion: `shop.example.com/${version}` }] });
const second = (...versions: string[]) => ({
  side: 'Source' as const,
  watching: versions.map((version) => ({ ...type, apiVersion: `shop.example.com.shadow.dev/${version}` })),
});

test.each([
  ['watches every namespace', appWith([{}]), []],
  [
    'watches another namespace',
    appWith([{ watching: [{ ...type, namespace: 'blog' }] }]),
    ['OperatorAbsent'],
  ],
  ['is the outgoing one', appWith([{ side: 'Source' }]), ['OperatorAbsent']],
  ['watches another version', appWith([first('v1')]), []],
])('a cutover, if the operator %s', (_, app, reasons) => {
  expect(absentOperator(app, [member]).map(({ reason }) => reason)).toEqual(reasons);
});

test.each([
  ['is not upgraded yet', [first('v1'), second('v2')], 'v2'],
  ["watches the rules' version, which the second has left", [first('v2'), second('v3')], 'v3'],
  ['watches only the older version of two', [first('v1'), second('v1', 'v2')], 'v2'],
  ["watches only the rules' version of two", [first('v2'), second('v2', 'v3')], undefined],
  ['watches a newer version, as the second does', [first('v3'), second('v3')], undefined],
  ['watches an older version, as the second does', [first('v1'), second('v1')], undefined],
  ['watches an older version, and the second has stopped', [first('v1')], 'v2'],
  ['watches a newer version, and the second has stopped', [first('v3')], undefined],
])('a cutover to v2 on the way home, if the first release %s', (_, leases, awaited) => {
  expect(absentOperator(appWith(leases, true), [member]).map(({ message }) => message)).toEqual(
    awaited ? [expect.stringContaining(`no operator watches Widget in shop.example.com/${awaited}`)] : [],
  );
});

test.each([
  ['is not declared', undefined, 'Hide', ['lacks spec.operators.target.inactive']],
  ['is Pause, and the proxy is of version 0.2', 'Pause', undefined, ['runs with inactive: Hide, not Pause']],
  ['is Pause, and the proxy only shows', 'Pause', 'Show', ['runs with inactive: Show, not Pause']],
  ['is what the proxy does', 'Pause', 'Pause', []],
  ['is Hide, and the proxy is of version 0.2', 'Hide', undefined, []],
] as const)('a cutover, if inactive %s', (_, declared, running, messages) => {
  const operators = { source: { standby: 'Label' }, target: { standby: 'Proxy', inactive: declared } };
  const app = { ...appWith([{ inactive: running }]), setup: { spec: { resources: [], operators } } } as App;
  expect(undeclaredInactive(app).map(({ message }) => message)).toEqual(
    messages.map((text) => expect.stringContaining(text)),
  );
});
