import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { DETAILS_MARK, MIGRATION_MARK, readMark } from '../../controller/api/marks.ts';
import { checkTransition, TRANSITIONS } from '../../controller/app/model/transitions.ts';

test('the manual has the table of marks that the controller enforces', () => {
  const page = readFileSync(new URL('../../docs/architecture.md', import.meta.url), 'utf8');
  const documented = { Source: {}, Target: {} };
  for (const [, side, state, next] of page.matchAll(/^\| (Source|Target) \| `(\w+)` \|.*\| (.*) \|$/gm))
    documented[side!][state!] = next!.replaceAll('`', '').split(', ');
  expect(documented).toEqual(TRANSITIONS);
});

test('a change that the table lacks is refused, and a damaged state can be left', () => {
  expect(() => checkTransition('Target', 'web', 'active', 'deleting')).toThrow(
    'cannot go from active to deleting',
  );
  expect(() => checkTransition('Target', 'web', 'garbled' as never, 'standby')).not.toThrow();
});

test.each(['{"base":', 'null', '"text"', '[1]'])('a mark whose details are %s has none', (details) => {
  const annotations = { [MIGRATION_MARK]: 'ours', [DETAILS_MARK]: details };
  expect(readMark({ metadata: { name: 'web', annotations } })).toEqual({
    migration: 'ours',
    state: 'standby',
    app: '',
  });
});
