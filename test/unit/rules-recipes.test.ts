import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { rollBack, rulesFor, targetsOf, widget } from '../support/rules.ts';

const page = readFileSync(new URL('../../docs/rules.md', import.meta.url), 'utf8');
const recipes = [...page.matchAll(/^### (.+)\n[^#]*?```yaml\n([^`]+)```/gm)].map(([, title, block]) => [
  title,
  parse(block),
]);

test('every block on the page is a recipe', () => {
  expect(recipes).toHaveLength(page.split('```yaml').length - 1);
});

test.each(recipes)('%s', (_title, { to, source, targets, edited, rolledBack }) => {
  const rules = rulesFor(to);
  expect(targetsOf(rules, widget(source)).map(({ spec }) => spec)).toEqual(targets);
  const back = rollBack(rules, widget(source), (first) => (first.spec = edited));
  expect([back.source.spec, back.findings]).toEqual([rolledBack, []]);
});
