import type { KubeObject, TypeRef } from '../api/object.ts';
import { objectKey } from '../api/object.ts';
import { UserError } from '../data/errors.ts';
import type { JsonObject } from '../data/json.ts';
import { equal } from '../data/json.ts';
import type { SourceDocument } from '../data/yaml.ts';
import { isList, objectsIn, readDocuments, toYaml } from '../data/yaml.ts';
import type { Converter } from './manifest.ts';
import { convertManifest } from './manifest.ts';
import { renderJson, renderYaml } from './render.ts';
import type { OriginOf } from './reshape.ts';

export type ConvertedFile = {
  text: string;
  /** How many objects of the old API the file held. */
  converted: number;
  /** Objects that the rules do not cover. */
  untouched: { object: JsonObject; place: string }[];
  /** Set if the file is JSON. */
  values?: JsonObject[];
};

type Part = { value: JsonObject; originOf: OriginOf };

const LEADING_COMMENTS = /^(?:[ \t]*(?:#.*)?\n)+/;

function asList(parts: Part[], around: JsonObject = {}): Part {
  return {
    value: { ...around, apiVersion: 'v1', kind: 'List', items: parts.map(({ value }) => value) },
    originOf: (path) => {
      const [field, index, ...rest] = path;
      return field === 'items' && typeof index === 'number' ? parts[index]?.originOf(rest) : path;
    },
  };
}

class FileConversion {
  converted = 0;
  readonly untouched: ConvertedFile['untouched'] = [];
  readonly #made = new Map<string, { object: KubeObject; source: string; place: string }>();
  readonly #converter: Converter;

  constructor(converter: Converter) {
    this.#converter = converter;
  }

  /** The documents that take the place of this one. */
  async document(value: JsonObject, place: string): Promise<Part[]> {
    if (!isList(value)) return this.#object(value, place, []);
    const parts: Part[] = [];
    for (const [index, item] of objectsIn(value, place).entries()) {
      parts.push(...(await this.#object(item, place, ['items', index])));
    }
    return [asList(parts, value)];
  }

  async #object(value: JsonObject, place: string, at: (string | number)[]): Promise<Part[]> {
    const typed = typeof value['apiVersion'] === 'string' && typeof value['kind'] === 'string';
    if (!typed || !this.#converter.rules.covers(value as TypeRef)) {
      this.untouched.push({ object: value, place });
      return [{ value, originOf: (path) => [...at, ...path] }];
    }
    this.converted += 1;
    const outputs = await convertManifest(value, place, this.#converter);
    return outputs
      .filter(({ object }) => this.#isNew(object, objectKey(value as KubeObject), place))
      .map(({ object, route }) => ({
        value: object,
        originOf: (path) => {
          const origin = path.length === 0 ? path : route.sourcePath(path);
          return origin && [...at, ...origin];
        },
      }));
  }

  /** As in the cluster, equal outputs of one name merge and unequal ones are refused. */
  #isNew(object: KubeObject, source: string, place: string): boolean {
    const key = objectKey(object);
    const earlier = this.#made.get(key);
    if (earlier === undefined || earlier.source === source || !object.metadata.name) {
      this.#made.set(key, { object, source, place });
      return true;
    }
    if (equal(earlier.object, object)) return false;
    throw new UserError(`${place}: gives another ${key} than ${earlier.place} does; give each its own name`);
  }
}

function renderParts(text: string, source: SourceDocument, parts: Part[], lostComments: () => void): string {
  const documents = parts.map(({ value, originOf }, index) => {
    const styled = renderYaml(text, source, value, originOf);
    if (styled === undefined) lostComments();
    const rendered = index === 0 ? styled : styled?.replace(LEADING_COMMENTS, '');
    return (rendered ?? toYaml(value)).replace(/[^\n]$/, index < parts.length - 1 ? '$&\n' : '$&');
  });
  return documents.join('---\n');
}

/** Rewrites the documents that the rules cover. Every other byte of the file stays. */
export async function convertFile(
  original: string,
  fileName: string,
  converter: Converter,
): Promise<ConvertedFile> {
  const crlf = original.includes('\r\n') && !/(?<!\r)\n/.test(original);
  const text = crlf ? original.replaceAll('\r\n', '\n') : original;
  const conversion = new FileConversion(converter);
  const values: JsonObject[] = [];
  let [result, copied] = ['', 0];
  for (const source of readDocuments(text, fileName)) {
    const place = `${fileName}:${source.line}`;
    const before = conversion.converted;
    const parts = await conversion.document(source.value, place);
    if (!source.yaml) values.push(...parts.map(({ value }) => value));
    if (conversion.converted === before) continue;
    const written = text.slice(source.start, source.end);
    const single = parts.length === 1 ? parts[0] : undefined;
    result += text.slice(copied, source.start);
    result += source.yaml
      ? renderParts(written, source, parts, () => converter.note(`${place}: could not keep the comments`))
      : renderJson(written, source.value, (single ?? asList(parts)).value);
    copied = source.end;
  }
  result += text.slice(copied);
  return {
    text: crlf ? result.replaceAll('\n', '\r\n') : result,
    converted: conversion.converted,
    untouched: conversion.untouched,
    values: values.length > 0 ? values : undefined,
  };
}
