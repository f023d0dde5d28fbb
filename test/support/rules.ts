import { resources } from '../../controller/api/rules.ts';
import { clone, stringifyJson } from '../../controller/data/json.ts';
import { compileRules } from '../../controller/transform/rules.ts';

export const OLD = 'old.example.com/v1';
export const NEW = 'new.example.com/v2';

export const move = (from, to, when?) => ({ move: { from, to }, when });
export const set = (path, value, when?) => ({ set: { path, value }, when });
export const compute = (path, expression, when?) => ({ set: { path, expression }, when });
export const drop = (path, when?) => ({ drop: path, when });

export function widget(spec, { metadata = {}, ...rest }: Record<string, object> = {}) {
  return {
    apiVersion: OLD,
    kind: 'Widget',
    metadata: { name: 'web', namespace: 'shop', ...metadata },
    spec,
    ...rest,
  };
}

/** Rules from Widget to the given target entries. */
export function rulesFor(to, { rename, kinds }: Record<string, never> = {}) {
  const entries = [to].flat().map((entry) => ({ apiVersion: NEW, ...entry }));
  const spec = {
    resources: resources.parse([{ from: { apiVersion: OLD, kind: 'Widget' }, to: entries }]),
    rename,
  };
  return compileRules(spec, kinds);
}

/** The objects that a source gives. Throws if there is any finding. */
export function targetsOf(rules, source) {
  const { outputs, findings } = rules.forward(source);
  if (findings.length > 0) throw new Error(stringifyJson(findings));
  return outputs.map((output) => clone(output.object));
}

/** Transforms a source, lets `edit` change the targets, and carries them back. */
export function rollBack(rules, source, edit) {
  const targets = targetsOf(rules, source);
  edit(...targets);
  return rules.reverse(source, targets);
}
