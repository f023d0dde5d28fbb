import { schemaFor } from '../dist/api/crd.js';
import { FINDING_REASONS } from '../dist/api/finding.js';
import { API_VERSION, qualifiedName } from '../dist/api/object.js';

const code = (text) => `\`${text}\``;
const prose = (text) => text.replace(/[*<|]/g, '\\$&');
const table = (head, rows) =>
  [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

function typeOf(schema) {
  if (schema.enum) return schema.enum.map(code).join(', ');
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (schema.additionalProperties) return `map of ${typeOf(schema.additionalProperties)}`;
  return schema.type ?? 'any';
}

function limitsOf(schema) {
  const notes = [];
  if (schema.default !== undefined && schema.type !== 'object')
    notes.push(`Default ${code(schema.default)}.`);
  if (schema.maximum !== undefined) notes.push(`From ${schema.minimum ?? 0} to ${schema.maximum}.`);
  if (schema.maxItems !== undefined) notes.push(`At most ${schema.maxItems} items.`);
  if (schema['x-kubernetes-validations']?.some(({ rule }) => rule === 'self == oldSelf')) {
    notes.push('Immutable.');
  }
  return notes;
}

function refusals(validations = []) {
  const messages = validations.map(({ message }) => `- ${prose(message)}`);
  return messages.length === 0 ? [] : ['The API server enforces:', messages.join('\n')];
}

/** One section per object. An object whose shape has appeared before links to that section. */
function sections(schema, path, seen) {
  const nested = [];
  const rows = Object.entries(schema.properties).map(([name, field]) => {
    const inner = field.items ?? field;
    let type = typeOf(field);
    if (inner.properties) {
      const shape = JSON.stringify(inner.properties);
      if (!seen.has(shape)) {
        seen.set(shape, `${path}.${name}${field.items ? '[]' : ''}`);
        nested.push([inner, seen.get(shape)]);
      }
      type = `[${type}](#${seen.get(shape).toLowerCase().replace(/\W/g, '')})`;
    }
    const required = schema.required?.includes(name) && !path.includes('.status') ? ['**Required.**'] : [];
    return [code(name), type, [...required, prose(field.description ?? ''), ...limitsOf(field)].join(' ')];
  });
  return [
    `### ${code(path)}`,
    table(['Field', 'Type', 'Meaning'], rows),
    ...refusals(schema['x-kubernetes-validations']),
    ...nested.flatMap(([inner, innerPath]) => sections(inner, innerPath, seen)),
  ];
}

export function apiReference(kinds) {
  const seen = new Map();
  const links = kinds.map(({ kind }) => `[${kind}](#${kind.toLowerCase()})`);
  const blocks = [
    '# API reference',
    `The kinds of ${code(API_VERSION)}: ${links.join(', ')}. ${code('kubectl explain')} shows the same text.`,
    ...kinds.flatMap((kind) => [
      `## ${kind.kind}`,
      `${kind.description} ${code(qualifiedName(kind))} is ${kind.namespaced ? 'namespaced' : 'cluster-scoped'}.`,
      ...refusals(kind.validations),
      ...['spec', 'status'].flatMap((part) =>
        kind[part] ? sections(schemaFor(kind[part]), `${kind.kind}.${part}`, seen) : [],
      ),
    ]),
    '## Reasons of findings',
    table(
      ['Reason', 'Meaning'],
      Object.entries(FINDING_REASONS).map(([reason, meaning]) => [code(reason), prose(meaning)]),
    ),
  ];
  return `${blocks.join('\n\n')}\n`;
}
