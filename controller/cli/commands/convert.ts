import type { Command } from 'commander';
import type { Migration } from '../../api/migration.ts';
import type { KubeObject } from '../../api/object.ts';
import { groupOf } from '../../api/object.ts';
import { resourcesOfCrd } from '../../api/shadow-crd.ts';
import type { ConvertedFile } from '../../convert/file.ts';
import { convertFile } from '../../convert/file.ts';
import type { Converter } from '../../convert/manifest.ts';
import type { Encoding } from '../../data/encoding.ts';
import { decodeText, encodeText, encodingOf } from '../../data/encoding.ts';
import { messageOf, UserError } from '../../data/errors.ts';
import { formatPath } from '../../data/path.ts';
import { plural, printable, summarize } from '../../data/text.ts';
import { toYamlStream } from '../../data/yaml.ts';
import { mentionsOf } from '../../plan/mentions.ts';
import { compileRules } from '../../transform/rules.ts';
import type { KindLookup } from '../../transform/types.ts';
import { collect, displayName, listFiles, readBytes, readCrds, readMigration, STDIN } from '../files.ts';
import { replaceFiles } from '../replace-files.ts';

type Flags = { filename: string; inPlace?: boolean; namespace?: string; crds?: string[] };
type Result = ConvertedFile & { path: string; encoding: Encoding };

function note(message: string): void {
  process.stderr.write(`note: ${printable(message)}\n`);
}

/** The files may hold the real CRD of a kind that the Migration names in its shadow group. */
async function kindsIn(paths: string[]): Promise<KindLookup> {
  const known = (await readCrds(paths)).flatMap(resourcesOfCrd);
  return ({ apiVersion, kind }) => {
    const named = known.filter((type) => type.kind === kind);
    const shadowed = apiVersion.replace('.shadow.dev/', '/');
    return [apiVersion, shadowed].flatMap((each) => named.find((type) => type.apiVersion === each) ?? [])[0];
  };
}

async function converterFor({ spec }: Migration, { namespace, crds }: Flags): Promise<Converter> {
  const rules = compileRules(spec, crds && (await kindsIn(crds)));
  const forward: Converter['forward'] = async (source) => {
    const replies = new Map<string, KubeObject>();
    for (;;) {
      const result = rules.forward(source, replies);
      if (result.pending.length === 0) return result;
      // Imported late: most Migrations have no webhook, and need no HTTP stack.
      const { convertByWebhook } = await import('../../kube/conversion.ts');
      for (const call of result.pending) replies.set(call.id, await convertByWebhook(call));
    }
  };
  return { rules, forward, namespace, note };
}

async function convertAll(paths: string[], flags: Flags): Promise<Result[]> {
  const migration = await readMigration(flags.filename);
  const converter = await converterFor(migration, flags);
  const oldTypes = migration.spec.resources.map(({ from }) => from);
  const results: Result[] = [];
  const failures: string[] = [];
  for (const path of await listFiles(paths)) {
    const bytes = await readBytes(path);
    try {
      const text = decodeText(bytes, displayName(path));
      const result = await convertFile(text, displayName(path), converter);
      for (const { object, place } of result.untouched) {
        const group = typeof object['apiVersion'] === 'string' ? groupOf(object['apiVersion']) : undefined;
        const isNew = migration.spec.resources.some(({ to }) =>
          to.some((each) => each.apiVersion === object['apiVersion']),
        );
        if (!isNew && oldTypes.some(({ apiVersion }) => groupOf(apiVersion) === group)) {
          note(`${place}: is in the old group, but the Migration does not name its kind and version`);
        }
        const fields = mentionsOf(object, oldTypes).map(formatPath);
        if (fields.length > 0)
          note(`${place}: ${summarize(fields)} still names the old API; edit it by hand`);
      }
      results.push({ ...result, untouched: [], path, encoding: encodingOf(bytes) });
    } catch (error) {
      // A folder may hold templates and patches. Those that have nothing to do with the old API can stay.
      const text = new TextDecoder(encodingOf(bytes).charset).decode(bytes);
      const relevant = oldTypes.some(({ apiVersion }) => text.includes(groupOf(apiVersion)));
      if (flags.inPlace && !relevant && !paths.includes(path)) note(`${messageOf(error)} (left as it is)`);
      else failures.push(messageOf(error));
    }
  }
  if (failures.length === 0) return results;
  throw new UserError([...failures, ...(flags.inPlace ? ['no file was changed'] : [])].join('\n'));
}

/** Several files become one YAML stream, since kubectl reads no mixture of YAML and JSON. */
function joined(results: Result[]): string {
  if (results.length === 1) return results[0]?.text ?? '';
  const texts = results.map(({ text, values }) => (values ? toYamlStream(values) : text));
  return texts
    .map((text) => (text.startsWith('---') ? text : `---\n${text}`).replace(/[^\n]$/, '$&\n'))
    .join('');
}

async function convert(given: string[], flags: Flags): Promise<void> {
  const paths = given.length > 0 ? given : [STDIN];
  if (paths.includes(STDIN)) {
    if (flags.inPlace) throw new UserError('--in-place needs files or folders, not standard input');
    if (flags.filename === STDIN) throw new UserError('standard input cannot hold both rules and manifests');
    if (given.length === 0 && process.stdin.isTTY)
      throw new UserError('name the files or folders to convert');
  }
  const results = await convertAll(paths, flags);
  const changed = results.filter(({ converted }) => converted > 0);
  if (changed.length === 0) note('found no object of the old API');
  if (!flags.inPlace) {
    process.stdout.write(joined(results));
    return;
  }
  await replaceFiles(new Map(changed.map(({ path, text, encoding }) => [path, encodeText(text, encoding)])));
  for (const { path, converted } of changed) {
    process.stdout.write(`${printable(path)}: converted ${plural(converted, 'object')}\n`);
  }
}

export function define(command: Command): void {
  command
    .argument('[paths...]', 'manifests: files, folders or - (default: standard input)')
    .requiredOption('-f, --filename <file>', 'the Migration')
    .option('-i, --in-place', 'replace the files; if any cannot be converted, none is changed')
    .option('-n, --namespace <name>', 'what expressions see where a manifest names no namespace')
    .option('--crds <path>', 'the new CRDs, needed only where a kind changes scope (repeatable)', collect)
    .addHelpText('after', '\nExample:\n  shadowshift convert -f migration.yaml --in-place apps/')
    .action(convert);
}
