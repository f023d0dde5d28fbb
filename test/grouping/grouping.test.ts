import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { appMigrationName } from '../../controller/api/app-migration.ts';
import { DEPLOY_TOOLS } from '../../controller/api/deploy-tools.ts';
import { readMark, withMark, withoutMarks } from '../../controller/api/marks.ts';
import { withOptOuts } from '../../controller/api/opt-outs.ts';
import { AppIndex, type SourceEntry } from '../../controller/grouping/app-index.ts';
import { compileGrouping } from '../../controller/grouping/grouping.ts';

const widget = (metadata: object, spec = {}) => ({
  apiVersion: 'a.io/v1',
  kind: 'Widget',
  metadata: { name: 'web', ...metadata },
  spec,
});

test.each([
  [{ groupBy: 'Namespace' }, 1, { namespace: 'shop' }, 'shop'],
  [{ groupBy: 'Namespace' }, 1, {}, 'web'],
  [{ groupBy: 'Namespace' }, 2, {}, 'widget.web'],
  [{ groupBy: 'Object' }, 1, { namespace: 'shop' }, 'shop/web'],
  [{ groupBy: 'Label', label: 'app' }, 1, { namespace: 'shop', labels: { app: 'cart' } }, 'shop/cart'],
  [{ groupBy: 'Label', label: 'constructor' }, 1, { namespace: 'shop', labels: {} }, 'shop/widget.web'],
  [
    { groupBy: 'Expression', expression: "self.metadata.name + '-app'" },
    1,
    { namespace: 'shop' },
    'shop/web-app',
  ],
] as const)('%j with %i kinds puts %j in %s', (apps, kinds, metadata, app) => {
  expect(compileGrouping(apps, kinds)(widget(metadata))).toEqual({ app });
});

test.each(["'other/app'", '1', 'self.spec.absent'])(
  'the grouping expression %s blocks the object on its own',
  (expression) => {
    const grouped = compileGrouping({ groupBy: 'Expression', expression }, 1)(widget({ namespace: 'shop' }));
    expect(grouped).toMatchObject({ app: 'shop/widget.web', finding: { reason: 'ExpressionFailed' } });
  },
);

test('record names are valid and distinct for apps that read alike', () => {
  const names = ['a/b', 'a-b', 'A_B', 'x'.repeat(300), `${'x'.repeat(300)}y`].map((app) =>
    appMigrationName('m', app),
  );
  expect(new Set(names).size).toBe(5);
  for (const name of names) expect(name).toMatch(/^[a-z0-9][-a-z0-9]{0,61}[a-z0-9]$/);
});

describe('the app index', () => {
  const entry = (key: string, more: Partial<SourceEntry> = {}): SourceEntry => ({
    key,
    uid: key,
    app: key.toUpperCase(),
    namespace: 'in',
    ...more,
  });
  function indexOf(entries: SourceEntry[]) {
    const index = new AppIndex((namespace) => namespace === 'in');
    for (const each of entries) index.update(each.key, each);
    return index;
  }
  const membership = (index: AppIndex) =>
    Object.fromEntries(index.apps().map((app) => [app, index.sourcesOf(app).sort().join('')]));

  test.each([
    [
      'dependents take the root owner',
      [entry('c', { owners: ['b'] }), entry('b', { owners: ['a'] }), entry('a')],
      { A: 'abc' },
    ],
    [
      'a shared output joins apps',
      [entry('a', { claims: ['x'] }), entry('b', { claims: ['x'] }), entry('c', { app: 'B' })],
      { A: 'abc' },
    ],
    ['a second owner joins apps', [entry('a'), entry('b'), entry('c', { owners: ['b', 'a'] })], { A: 'abc' }],
    [
      'a cut-over app joins nothing',
      [entry('a', { claims: ['x'] }), entry('b', { claims: ['x'], pin: 'cutOver' })],
      { A: 'a', B: 'b' },
    ],
    [
      'a handover keeps its name',
      [entry('a', { claims: ['x'] }), entry('b', { claims: ['x'], pin: 'inFlight' })],
      { B: 'ab' },
    ],
    [
      'a pin outlasts the selection',
      [entry('a', { namespace: 'out' }), entry('b', { namespace: 'out', pin: 'cutOver' })],
      { B: 'b' },
    ],
    [
      'a cycle of owners is one app',
      [entry('a', { owners: ['b'] }), entry('b', { owners: ['a'] })],
      { A: 'ab' },
    ],
  ])('%s', (_, entries, expected) => expect(membership(indexOf(entries))).toEqual(expected));

  test('a child joins the apps of its owners for as long as it names both, and never across namespaces', () => {
    const index = indexOf([entry('a'), entry('b'), entry('c', { namespace: 'out', pin: 'inFlight' })]);
    const apart = membership(index);
    const ownedBy = (...names: string[]) => ({
      name: 'child',
      namespace: 'in',
      ownerReferences: names.map((name) => ({ apiVersion: 'a.io/v1', kind: 'Widget', name, uid: name })),
    });
    expect(index.updateChild('child', ownedBy('a', 'b', 'c'))).toEqual(expect.arrayContaining(['A', 'B']));
    expect(index.apps().sort()).toEqual(['A', 'C']);
    index.updateChild('child', ownedBy('b', 'c'));
    expect(membership(index)).toEqual(apart);
    index.updateChild('child', ownedBy('a', 'b'));
    index.updateChild('child', undefined);
    expect(membership(index)).toEqual(apart);
  });

  test('an app keeps what its rollback has unpinned, until that rollback ends', () => {
    const pinned = (key: string) => entry(key, { app: 'A', claims: ['x'], pin: 'cutOver' });
    const index = indexOf([pinned('a'), pinned('b')]);
    index.updateRollback('A', true);
    index.update('b', entry('b', { claims: ['x'] }));
    expect(membership(index)).toEqual({ A: 'ab' });
    expect(index.updateRollback('A', false)).toContain('B');
    expect(membership(index)).toEqual({ A: 'a', B: 'b' });
  });

  test('any history of updates ends as a fresh index would, and names every app that changed', () => {
    const key = fc.constantFrom('a', 'b', 'c', 'd', 'e');
    const change = fc.tuple(
      key,
      fc.option(
        fc.record({ owners: fc.uniqueArray(key, { maxLength: 2 }), claims: fc.subarray(['x', 'y']) }),
      ),
    );
    fc.assert(
      fc.property(fc.array(change, { maxLength: 25 }), (changes) => {
        const index = indexOf([]);
        const entries = new Map<string, SourceEntry>();
        for (const [name, links] of changes) {
          const before = membership(index);
          if (links) entries.set(name, entry(name, links));
          else entries.delete(name);
          const affected = index.update(name, entries.get(name));
          const after = membership(index);
          expect(after).toEqual(membership(indexOf([...entries.values()])));
          expect(affected).toEqual(
            expect.arrayContaining(
              Object.keys({ ...before, ...after }).filter((app) => before[app] !== after[app]),
            ),
          );
        }
      }),
      { seed: 11, numRuns: 500 },
    );
  });
});

describe('marks', () => {
  const mark = { migration: 'uid', state: 'standby', app: 'shop', finalizers: ['f'] } as const;
  const SYNC = 'argocd.argoproj.io/sync-options';
  const custom = { standby: 'Custom', labels: { paused: 'yes' }, annotations: { paused: 'yes' } } as const;

  test("come off without a trace, whatever the user's own values", () => {
    const map = fc.dictionary(
      fc.constantFrom('paused', 'other', SYNC, 'helm.sh/resource-policy'),
      fc.constantFrom('', 'yes', 'keep', 'Prune=false', 'A=1, Prune=confirm'),
      { minKeys: 1 },
    );
    fc.assert(
      fc.property(
        fc.option(map, { nil: undefined }),
        fc.option(map, { nil: undefined }),
        fc.constantFrom({ standby: 'Label' as const }, custom),
        (labels, annotations, operator) => {
          const object = widget({ labels, annotations });
          const optOut = DEPLOY_TOOLS.ArgoCD.optOuts[SYNC]!(annotations?.[SYNC]);
          const marked = withOptOuts(withMark(object, { ...mark, finalizers: ['f'] }, operator), {
            [SYNC]: optOut,
          });
          expect(readMark(marked)).toMatchObject(mark);
          expect((marked.metadata as { annotations?: Record<string, string> }).annotations?.[SYNC]).toContain(
            'Prune=false',
          );
          expect(withoutMarks(marked)).toEqual(object);
        },
      ),
      { seed: 3 },
    );
  });

  test("of version 0.1, which hold every tool's opt-outs, come off whole", () => {
    const annotations = {
      'shadowshift.dev/migration-uid': 'uid',
      'shadowshift.dev/state': 'standby',
      'shadowshift.dev/app': 'shop',
      'shadowshift.dev/details': JSON.stringify({ earlier: { annotations: { [SYNC]: 'Validate=false' } } }),
      'helm.sh/resource-policy': 'keep',
      [SYNC]: 'Validate=false,Prune=false',
      'argocd.argoproj.io/compare-options': 'IgnoreExtraneous',
      'kustomize.toolkit.fluxcd.io/prune': 'disabled',
    };
    expect(withoutMarks(widget({ annotations }))).toEqual(
      widget({ annotations: { [SYNC]: 'Validate=false' } }),
    );
  });

  test("of today leave alone an opt-out that is the user's own", () => {
    const object = widget({ annotations: { 'helm.sh/resource-policy': 'keep' } });
    expect(withoutMarks(withMark(object, { ...mark, finalizers: [] }, { standby: 'Label' }))).toEqual(object);
  });
});
