import { evaluate } from '@marcbachmann/cel-js';
import { UserError } from '../data/errors.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { isObject } from '../data/json.ts';
import { summarize } from '../data/text.ts';
import type { KindDefinition } from './common.ts';
import type { Schema } from './crd.ts';
import { schemaFor } from './crd.ts';

function* violations(schema: Schema, self: Json | undefined, field: string): Iterable<string> {
  if (Array.isArray(self)) {
    for (const [index, item] of self.entries())
      yield* violations(schema.items ?? {}, item, `${field}[${index}]`);
  }
  if (!isObject(self)) return;
  for (const { rule, message } of schema['x-kubernetes-validations'] ?? []) {
    if (rule.includes('oldSelf') || evaluate(rule, { self }) === true) continue;
    yield field === '' ? message : `${field}: ${message}`;
  }
  const choices = schema.oneOf?.flatMap(({ required }) => required ?? []);
  if (choices && choices.filter((name) => self[name] !== undefined).length !== 1) {
    yield `${field}: give exactly one of ${choices.join(' and ')}`;
  }
  for (const [name, inner] of Object.entries(schema.properties ?? {})) {
    yield* violations(inner, self[name], field === '' ? name : `${field}.${name}`);
  }
}

/** Applies the CRD's own cross-field rules, so that a file is refused offline as it would be at apply. */
export function checkServerRules(definition: KindDefinition, object: JsonObject, place: string): void {
  const schema = {
    properties: { spec: schemaFor(definition.spec) },
    'x-kubernetes-validations': definition.validations,
  };
  const problems = [...violations(schema, object, '')];
  if (problems.length > 0) throw new UserError(`${place}: ${summarize(problems)}`);
}
