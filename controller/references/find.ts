import type { ObjectName, TypeRef } from '../api/object.ts';
import { GROUP, groupOf, LAST_APPLIED, objectKey } from '../api/object.ts';
import type { Json, JsonObject } from '../data/json.ts';
import { isObject } from '../data/json.ts';
import type { FieldPath } from '../data/path.ts';
import { childKeys, childOf, textAt, valueAt } from '../data/path.ts';

/** Offline, only what the Migration says is known: `kind` is absent where it takes every kind of a version. */
export type OldType = { apiVersion: string; kind?: string; plural?: string; namespaced?: boolean };

/** What a Migration leaves behind: its source kinds, and the prefixes of `rename.keys`. */
export type OldNames = { types: readonly OldType[]; prefixes: readonly string[] };

/** A map with a kind, such as an autoscaler's `scaleTargetRef`. */
export type ObjectReference = Partial<ObjectName> & {
  form: 'Object';
  path: FieldPath;
  /** The map itself. */
  at: FieldPath;
  type: OldType & TypeRef;
  /** Without a group, a reference means its holder's. Held by an object of another group, it is a guess. */
  group: 'Named' | 'Implied' | 'Guessed';
};

/** A label or annotation key under a renamed prefix. */
export type KeyReference = {
  form: 'Key';
  path: FieldPath;
  key: string;
  /** The key is the value of the field, as in `matchExpressions`, and not its name. */
  isValue: boolean;
  /** It is part of a workload's selector, which cannot be edited. */
  immutable: boolean;
};

/**
 * `Api`: a group with no kind, as in a Role. `Manifest`: a whole object inside another. `Argument`: a container's
 * argument or variable. `Text`: part of a longer string.
 */
export type Mention = { form: 'Api' | 'Manifest' | 'Argument' | 'Text'; path: FieldPath; name: string };

export type Reference = ObjectReference | KeyReference | Mention;

const GROUP_FIELDS = ['apiVersion', 'apiGroup', 'group'];
const API_FIELD = /^(group|apiGroups?)$/;
const KEYED_MAP = /(labels|annotations|selector|^pairs)$/i;
const KEY_LIST = /^(matchExpressions|matchLabelExpressions|requirements)$/;
const CONTAINER_TEXT = /^(args|command|env)$/;
const HAS_IMMUTABLE_SELECTOR = /^(apps\/\w+ (Deployment|StatefulSet|DaemonSet|ReplicaSet)|batch\/\w+ Job)$/;
/** Written by the server or a deploy tool, or carried over by shadowshift. */
const LOOKED_AFTER = new Set<string | number>([
  'managedFields',
  'ownerReferences',
  LAST_APPLIED,
  'argocd.argoproj.io/tracking-id',
]);

export function oldNamesOf(types: readonly OldType[], rename?: { keys?: Record<string, string> }): OldNames {
  return { types, prefixes: Object.keys(rename?.keys ?? {}) };
}

export function hasImmutableSelector(object: JsonObject): boolean {
  return HAS_IMMUTABLE_SELECTOR.test(`${textAt(object, 'apiVersion')} ${textAt(object, 'kind')}`);
}

/** `name` as a whole word: not the end of a longer domain, and not the host of a URL. */
function contains(text: string, name: string): boolean {
  for (let at = text.indexOf(name); at !== -1; at = text.indexOf(name, at + 1)) {
    const startsWord = !/([\w.@-]|\/\/)$/.test(text.slice(Math.max(0, at - 2), at));
    if (startsWord && (name.endsWith('/') || !/\w/.test(text.charAt(at + name.length)))) return true;
  }
  return false;
}

/** The old apiVersion or key prefix that free text holds, if any. */
export function oldNameIn(text: string, { types, prefixes }: OldNames): string | undefined {
  const names = [...types.map(({ apiVersion }) => apiVersion), ...prefixes.map((prefix) => `${prefix}/`)];
  return names.find((name) => contains(text, name));
}

class Finder {
  readonly found: Reference[] = [];
  readonly #holder: JsonObject;
  readonly #old: OldNames;
  readonly #homeGroup: string;

  constructor(holder: JsonObject, old: OldNames, homeGroup: string) {
    this.#holder = holder;
    this.#old = old;
    this.#homeGroup = homeGroup;
  }

  walk(parent: Json | undefined, at: FieldPath): void {
    const typed = at.length > 0 && isObject(parent) && typeof parent['kind'] === 'string';
    if (typed) this.#typedMap(parent, at);
    for (const key of childKeys(parent)) {
      if (LOOKED_AFTER.has(key) || (at.length === 0 && (key === 'apiVersion' || key === 'status'))) continue;
      if (typeof key === 'string' && key.startsWith(`${GROUP}/`)) continue;
      const [value, path] = [childOf(parent, key), [...at, key]];
      if (typeof key === 'string' && KEYED_MAP.test(String(at.at(-1)))) this.#key(key, path, false);
      if (typeof value === 'object') this.walk(value, path);
      else if (typeof value === 'string' && !(typed && GROUP_FIELDS.includes(String(key)))) {
        this.#text(value, path);
      }
    }
  }

  #typedMap(map: JsonObject, at: FieldPath): void {
    const kind = map['kind'] as string;
    const field = GROUP_FIELDS.find((each) => typeof map[each] === 'string');
    const [name, namespace] = [textAt(map, 'name'), textAt(map, 'namespace')];
    if (field === undefined) {
      const named = name === undefined ? [] : this.#old.types.filter((type) => type.kind === kind);
      const own = named.find(({ apiVersion }) => groupOf(apiVersion) === this.#homeGroup);
      const type = own ?? named[0];
      const group = own ? 'Implied' : 'Guessed';
      if (type)
        this.found.push({ form: 'Object', path: at, at, type: { ...type, kind }, group, name, namespace });
      return;
    }
    const [written, path] = [map[field] as string, [...at, field]];
    const inGroup = this.#old.types.filter(
      (type) => groupOf(type.apiVersion) === written.split('/')[0] && (type.kind ?? kind) === kind,
    );
    const type = inGroup.find(({ apiVersion }) => apiVersion === written) ?? inGroup[0];
    if (type === undefined) return;
    if (isObject(map['metadata']) || isObject(map['spec'])) {
      this.found.push({ form: 'Manifest', path, name: written });
    } else {
      this.found.push({ form: 'Object', path, at, type: { ...type, kind }, group: 'Named', name, namespace });
    }
  }

  #key(key: string, path: FieldPath, isValue: boolean): boolean {
    if (!this.#old.prefixes.some((prefix) => key.startsWith(`${prefix}/`))) return false;
    const immutable = hasImmutableSelector(this.#holder) && path[0] === 'spec' && path[1] === 'selector';
    this.found.push({ form: 'Key', path, key, isValue, immutable });
    return true;
  }

  #text(text: string, path: FieldPath): void {
    const fields = path.filter((segment) => typeof segment === 'string');
    const [field = '', parent = ''] = [fields.at(-1), fields.at(-2)];
    const holdsKey = field === 'topologyKey' || (field === 'key' && KEY_LIST.test(parent));
    if (holdsKey && this.#key(text, path, true)) return;
    const typesNamed = (word: string): OldType[] =>
      this.#old.types.filter(({ apiVersion }) => word === apiVersion || word === groupOf(apiVersion));
    if (CONTAINER_TEXT.test(field) || (field === 'value' && parent === 'env')) {
      const name = text.split(/[\s=,]/).find((word) => typesNamed(word).length > 0);
      if (name !== undefined) return void this.found.push({ form: 'Argument', path, name });
    }
    const named = typesNamed(text);
    if (named.length > 0 && (API_FIELD.test(field) || text.includes('/'))) {
      if (this.#listsResource(named, path)) this.found.push({ form: 'Api', path, name: text });
      return;
    }
    const name = oldNameIn(text, this.#old);
    if (name !== undefined) this.found.push({ form: 'Text', path, name });
  }

  /** A Role's or a webhook's rule may be about those kinds of the group that stay. */
  #listsResource(types: OldType[], path: FieldPath): boolean {
    const resources = valueAt(this.#holder, [...path.slice(0, -2), 'resources']);
    if (path.at(-2) !== 'apiGroups' || !Array.isArray(resources)) return true;
    const plurals = resources.map((each) => (typeof each === 'string' ? each.split('/')[0] : undefined));
    return types.some(({ plural }) => !plural || plurals.includes('*') || plurals.includes(plural));
  }
}

/**
 * Everything by which an object names the old API. `homeGroup` is what a reference without a group means: the
 * holder's own, or for a target its source's.
 */
export function findReferences(holder: JsonObject, old: OldNames, homeGroup?: string): Reference[] {
  const group = groupOf(textAt(holder, 'apiVersion') ?? '');
  // A Migration and a CRD define the old API, and do not use it.
  if (group === GROUP || holder['kind'] === 'CustomResourceDefinition') return [];
  const finder = new Finder(holder, old, homeGroup ?? group);
  finder.walk(holder, []);
  return finder.found;
}

export function isGuess(reference: Reference): boolean {
  return reference.form === 'Object' && reference.group === 'Guessed';
}

/** The key of the one object that a reference names, if it names one. */
export function referentOf(reference: Reference, holderNamespace: string | undefined): string | undefined {
  if (reference.form !== 'Object' || reference.name === undefined) return undefined;
  const { type, name, namespace = holderNamespace } = reference;
  return objectKey({ ...type, metadata: { name, namespace: type.namespaced === false ? '' : namespace } });
}
