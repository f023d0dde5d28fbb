import type { Schema } from '../api/crd.ts';
import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import type { Json } from '../data/json.ts';
import { clone, equal, isObject } from '../data/json.ts';
import type { FieldPath } from '../data/path.ts';
import { childKeys, childOf, formatPath, formatRulePath, leafPaths, valueAt } from '../data/path.ts';
import { contentOf } from '../transform/content.ts';
import { writeAt } from '../transform/edit.ts';
import type { Output, Rules } from '../transform/types.ts';
import type { Note } from './types.ts';

type Loss = Pick<Note, 'path' | 'message' | 'fix'>;
type Subject = { source: KubeObject; output: Output; siblings: KubeObject[] };

/** Schemas that embed a Pod template have thousands of fields. Shallow ones are tried first. */
const MAX_NEW_FIELDS = 2000;
const MAX_LEAVES_OF_COMPUTED = 20;

function another(value: Json | undefined): Json {
  if (typeof value === 'number') return value + 1;
  if (typeof value === 'bigint') return value - 1n;
  if (typeof value === 'boolean') return !value;
  return typeof value === 'string' && !/^\d+$/.test(value)
    ? `${value}x`
    : `${typeof value === 'string' ? value : ''}1`;
}

function exampleOf(schema: Schema): Json {
  const unusual = schema.enum?.find((value) => !equal(value, schema.default));
  if (unusual !== undefined) return unusual;
  if (schema.type === 'array') return [exampleOf(schema.items ?? {})];
  if (schema.type === 'object') {
    const fields = Object.entries(schema.properties ?? {});
    const filled = fields.filter(([name], index) => schema.required?.includes(name) ?? index === 0);
    return Object.fromEntries(filled.map(([name, inner]) => [name, exampleOf(inner)]));
  }
  if (schema.type === 'boolean') return schema.default !== true;
  return another(schema.default ?? (schema.type === 'integer' || schema.type === 'number' ? 0 : ''));
}

function withEdit(subject: Subject, path: FieldPath, value: Json): Subject {
  const object = clone(subject.output.object);
  writeAt(object, path, value);
  return { ...subject, output: { ...subject.output, object } };
}

/**
 * Finds the edits that a rollback could not carry back, by making each on a copy of a target and
 * running the real reverse. A field is tried once per route, on the first object that has it.
 */
export class RollbackProbe {
  readonly #rules: Rules;
  readonly #edits = new Map<string, Loss[]>();
  readonly #additions = new Map<string, Loss[]>();

  constructor(rules: Rules) {
    this.#rules = rules;
  }

  notes(source: KubeObject, output: Output, outputs: readonly Output[], schema: Schema | undefined): Note[] {
    if (output.route.spec.webhook) return [];
    const subject = {
      source,
      output,
      siblings: outputs.filter((other) => other !== output).map(({ object }) => object),
    };
    const id = `${output.route.field} ${output.object.kind}`;
    const additions = this.#additions.get(id) ?? this.#tryNewFields(subject, schema ?? {});
    this.#additions.set(id, additions);
    const losses = new Set([...this.#tryEdits(subject, id, contentOf(output.object), []), ...additions]);
    return [...losses].map((loss) => ({
      object: objectKey(output.object),
      reason: 'RollbackLoses',
      ...loss,
    }));
  }

  #try(subject: Subject, path: FieldPath, value: Json): Finding | undefined {
    const { source, output, siblings } = withEdit(subject, path, value);
    return this.#rules.reverse(source, [output.object, ...siblings]).findings[0];
  }

  #explain({ output }: Subject, shown: FieldPath, { object, path = '' }: Finding): Loss {
    const { field } = output.route;
    const here = formatPath(shown);
    const elsewhere = object === objectKey(output.object) ? '' : ` of the ${object.split('.')[0]}`;
    if (path !== '' && (elsewhere !== '' || !(here.startsWith(path) || path.startsWith(here)))) {
      return { path: here, message: `an edit comes back only if ${path}${elsewhere} is edited to match` };
    }
    const origin = output.route.sourcePath(shown);
    const message = origin === undefined ? 'a set writes this field' : 'the old object has no place for it';
    const fix = `carry it back with a step in ${field}.reverse, or accept the loss there: - drop: ${formatRulePath(origin ?? shown)}`;
    return { path: formatPath(shown), message, fix };
  }

  #tryEdits(subject: Subject, id: string, value: Json | undefined, at: FieldPath): Loss[] {
    const keys = childKeys(value);
    const isComputed = at.length > 0 && subject.output.route.sourcePath(at) === undefined;
    if (keys.length > 0 && !isComputed) {
      return keys.flatMap((key) => this.#tryEdits(subject, id, childOf(value, key), [...at, key]));
    }
    const key = `${id} ${formatRulePath(at)}`;
    const scalars = leafPaths(value).filter((leaf) => typeof valueAt(value, leaf) !== 'object');
    if (this.#edits.has(key) || scalars.length === 0) return this.#edits.get(key) ?? [];
    const tried = scalars.slice(0, MAX_LEAVES_OF_COMPUTED).map((leaf) => {
      const path = [...at, ...leaf];
      return { path, finding: this.#try(subject, path, another(valueAt(value, leaf))) };
    });
    // A computed object of which nothing comes back is named once, as a whole.
    const lost = tried.every(({ finding }) => finding) ? [{ ...tried[0], path: at }] : tried;
    const losses = lost.flatMap(({ path, finding }) =>
      finding ? this.#explain(subject, path, finding) : [],
    );
    this.#edits.set(key, losses);
    return losses;
  }

  #tryNewFields(start: Subject, root: Schema): Loss[] {
    const { object, route } = start.output;
    const losses: Loss[] = [];
    const pending: [FieldPath, Schema, Subject][] = [[[], root, start]];
    for (const [at, schema, subject] of pending) {
      const value = valueAt(object, at);
      const loss = value === undefined && this.#try(subject, at, exampleOf(schema));
      if (loss) losses.push(this.#explain(subject, at, loss));
      const isComputed = at.length > 0 && route.sourcePath(at) === undefined;
      if (loss || isComputed || pending.length > MAX_NEW_FIELDS) continue;
      if (schema.items && childKeys(value).length > 0) pending.push([[...at, 0], schema.items, subject]);
      if (!schema.properties || (value !== undefined && !isObject(value))) continue;
      // The fields of a new object are tried beside those that it requires.
      const within = value === undefined ? withEdit(subject, at, exampleOf(schema)) : subject;
      for (const [name, inner] of Object.entries(schema.properties)) {
        if (at.length > 0 || !['metadata', 'status'].includes(name))
          pending.push([[...at, name], inner, within]);
      }
    }
    return losses;
  }
}
