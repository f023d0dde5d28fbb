import { describe, expect, test } from 'vitest';
import type { AppMigration } from '../../controller/api/app-migration.ts';
import type { Migration } from '../../controller/api/migration.ts';
import { RETIRED_ANNOTATION } from '../../controller/api/migration.ts';
import { RESUME_ANNOTATION } from '../../controller/api/rollout-status.ts';
import { appView } from '../../controller/progress/app-view.ts';
import { migrationView } from '../../controller/progress/migration-view.ts';
import { outcomeOf } from '../../controller/progress/outcome.ts';
import { commandLine } from '../../controller/progress/wording.ts';
import { run } from '../support/process.ts';
import {
  appRecord,
  blockedApp,
  condition,
  migrationRecord,
  NOW,
  rolloutRecord,
  SECRET,
  secretFinding,
} from '../support/view-records.ts';

const shown = { values: true, now: NOW };
const view = (migration: Migration, ...apps: AppMigration[]) => migrationView({ migration, apps }, shown);
const withRollout = (changes = {}) => migrationRecord({ rollout: rolloutRecord(changes) });
const withMeta = <T extends Migration | AppMigration>(record: T, metadata: object): T => ({
  ...record,
  metadata: { ...record.metadata, ...metadata },
});
const stalled = migrationRecord({ conditions: [condition('Stalled', 'True', 'InvalidSpec', SECRET)] });
const halt = { reason: 'TooManyFailures', message: 'too many', token: 'h1' };
const halted = withRollout({ phase: 'Halted', halt });
const irreversible = appRecord('a', 'CutOver', {
  conditions: [condition('Reversible', 'False')],
  irreversible: [secretFinding()],
});

describe('the view', () => {
  test('lists the kinds of a split together, and a whole group kind by kind', () => {
    const split = view(migrationRecord(), appRecord('a', 'Verified'), blockedApp('b')).routes;
    expect(split).toMatchObject([{ from: { total: 6, blocked: 1 }, to: [{ total: 4 }, { total: 2 }] }]);

    const group = migrationRecord({
      sourceKinds: ['A', 'B'].map((kind) => ({ apiVersion: 'old.io/v1', kind })),
    });
    group.spec.resources = [{ from: { apiVersion: 'old.io/v1' }, to: [{ apiVersion: 'new.io/v1' }] }];
    expect(view(group).routes.map(({ from, to }) => [from.kind, to[0]?.kind])).toEqual([
      ['A.old.io', 'A.new.io'],
      ['B.old.io', 'B.new.io'],
    ]);
  });

  test('counts a blocked app as moved if its new side is active', () => {
    expect(
      view(migrationRecord(), appRecord('a', 'Blocked', { active: 'Target' }), blockedApp('b')).moved,
    ).toBe(1);
  });

  test('quotes values only for a reader who may see them', () => {
    const timeline = [{ at: '', phase: 'Blocked' as const, reason: `saw ${SECRET}` }];
    const parts = (values: boolean) =>
      [
        ...[stalled, withRollout()].map((migration) =>
          migrationView({ migration, apps: [] }, { values, now: NOW }),
        ),
        ...[blockedApp('a'), irreversible, appRecord('a', 'Blocked', { timeline })].map((app) =>
          appView(stalled, app, { values, now: NOW }),
        ),
      ].map((part) => JSON.stringify(part).includes(SECRET));
    expect(parts(true)).not.toContain(false);
    expect(parts(false)).not.toContain(true);
  });

  test('estimates the time left, except while halted', () => {
    // 6 apps at a minute each, and one soak of 10 minutes.
    expect(view(withRollout()).rollout?.timeLeft).toBe('about 16m');
    expect(view(halted).rollout?.timeLeft).toBeUndefined();
  });
});

describe('the next command', () => {
  test.each([
    ['nothing has run', { ...migrationRecord(), status: undefined }, [], 'shadowshift controller'],
    ['stalled', stalled, [], 'kubectl describe migrations.shadowshift.dev databases'],
    [
      'blocked',
      migrationRecord(),
      [appRecord('a', 'Verified'), blockedApp('b')],
      'shadowshift diff databases b',
    ],
    ['verified', migrationRecord(), [appRecord('a', 'Verified')], 'shadowshift cutover databases a'],
    ['halted', halted, [], 'shadowshift resume databases'],
    ['awaiting approval', withRollout({ phase: 'AwaitingApproval' }), [], 'shadowshift approve databases'],
    ['still soaking', withRollout(), [appRecord('a', 'CutOver')], 'shadowshift status databases --wait'],
    ['cut over', migrationRecord(), [appRecord('a', 'CutOver')], 'shadowshift complete databases --all'],
    ['completed', migrationRecord(), [appRecord('a', 'Completed')], 'shadowshift retire databases'],
  ])('for a Migration: %s', (_, migration, apps, command) => {
    expect(view(migration, ...apps).next[0]?.command).toBe(command);
  });

  test.each([
    ['a fault in the rules', blockedApp('a'), 'kubectl edit migrations.shadowshift.dev databases'],
    [
      'a conflict',
      blockedApp('a', secretFinding({ reason: 'Conflict' })),
      'shadowshift resolve databases a --keep source',
    ],
    ['cut over', appRecord('a', 'CutOver'), 'shadowshift rollback databases a'],
    ['irreversible', irreversible, 'shadowshift rollback databases a --discard-edits'],
  ])('for an app: %s', (_, app, command) => {
    expect(appView(migrationRecord(), app, shown).next.at(-1)?.command).toBe(command);
  });

  test.each(["it's", '$(echo no) `echo no`', 'a b;c', '*', '~'])(
    'hands the app %s to a shell as one word',
    async (app) => {
      const { stdout } = await run('sh', [
        '-c',
        `shadowshift() { printf %s "$#$3"; }; ${commandLine('diff', ['m', app])}`,
      ]);
      expect(stdout).toBe(`3${app}`);
    },
  );

  test('keeps an app from being read as a flag', () => {
    expect(commandLine('complete', ['m', '--all'])).toBe('shadowshift complete -- m --all');
  });
});

describe('status --wait', () => {
  const counted = (total: number) =>
    migrationRecord({ apps: { total, verified: total, cutOver: 0, completed: 0, blocked: 0 } });
  const verified = appRecord('a', 'Verified');
  const succeeded = withRollout({ phase: 'Succeeded' });

  test.each([
    ['a rollout that succeeded', succeeded, [], 'Succeeded'],
    ['a success from before the last edit', withMeta(succeeded, { generation: 2 }), [], 'Waiting'],
    ['a wait for approval', withRollout({ phase: 'AwaitingApproval' }), [], 'Waiting'],
    ['a halt', halted, [], 'Failed'],
    [
      'a halt that was just resumed',
      withMeta(halted, { annotations: { [RESUME_ANNOTATION]: 'h1' } }),
      [],
      'Waiting',
    ],
    ['a stalled Migration', stalled, [], 'Failed'],
    [
      'a retired Migration',
      withMeta(stalled, { annotations: { [RETIRED_ANNOTATION]: 'true' } }),
      [],
      'Succeeded',
    ],
    ['apps where they were asked to be', counted(1), [verified], 'Succeeded'],
    ['an app that is not listed yet', counted(2), [verified], 'Waiting'],
    ['a request that is not seen yet', counted(1), [withMeta(verified, { generation: 2 })], 'Waiting'],
    [
      'an app verified under older rules',
      counted(1),
      [appRecord('a', 'Verified', { migrationGeneration: 0 })],
      'Waiting',
    ],
    ['a blocked app', counted(1), [blockedApp('a')], 'Waiting'],
  ])('%s', (_, migration, apps, result) => {
    expect(outcomeOf({ migration, apps }, NOW).result).toBe(result);
  });

  test('gives a fresh stall time to clear', () => {
    expect(outcomeOf({ migration: stalled, apps: [] }, NOW - 50_000).result).toBe('Waiting');
  });

  test('decides nothing while the cluster cannot be read', () => {
    expect(outcomeOf({ migration: succeeded, apps: [] }, NOW, new Error('refused')).result).toBe('Waiting');
  });
});
