import type { Side } from '../api/app-migration.ts';
import type { Finding } from '../api/finding.ts';
import type { KubeObject } from '../api/object.ts';
import { LAST_APPLIED } from '../api/object.ts';
import type { Json } from '../data/json.ts';
import { digest, equal } from '../data/json.ts';
import { contentOf, objectFrom } from '../transform/content.ts';
import { observedGenerationOf, translateGenerations } from '../transform/generation.ts';
import type { Work } from './actions.ts';
import { isEdited, mergedContent, withoutDefaults } from './base.ts';
import { generationOf } from './copies.ts';
import { inPlaceOf } from './marking.ts';
import type { App, Source, Target } from './view.ts';
import { isLiveTarget, mainTargetOf } from './view.ts';

/** What a rollback would make of one kept source. */
export type WayBack = {
  /** The source with the targets' edits, and their status as it stands on them. */
  restored: KubeObject;
  edited: boolean;
  /** Both sides were edited in one place. */
  conflicts: Finding[];
  /** Edits that would be lost. */
  irreversible: Finding[];
  /** The source's schema refuses the edited content as a whole, and not just some unknown fields. */
  refused: boolean;
};

export function liveTargetsOf(app: App, source: Source): Target[] {
  return (source.mark?.targets ?? []).flatMap((key) => app.marked.get(key) ?? []).filter(isLiveTarget);
}

function lost(finding: Finding): Finding {
  const remedy = (finding.reason === 'Irreversible' && finding.fix) || 'undo the edit';
  return { ...finding, reason: 'Irreversible', fix: `roll back with --discard-edits, or ${remedy}` };
}

/** Asks the server whether the old API can hold the edits, without storing them. */
function trial(work: Work, source: Source, way: WayBack): void {
  if (source.mark === undefined) return;
  const object = inPlaceOf(source, { ...way.restored, status: source.stored.status }, source.mark);
  const id = `trial ${source.uid} ${digest(contentOf(way.restored))}`;
  const asked = work.aside();
  asked.attempt({ type: 'update', id, kind: source.kind, object, dryRun: true, contended: source.stored });
  work.actions.push(...asked.actions);
  way.irreversible.push(...asked.findings.map(lost));
  way.refused = asked.findings.some(({ reason }) => reason === 'Rejected');
}

/** Queues on `work` the webhook calls and dry runs that the answer depends on. */
export function wayBack(app: App, work: Work, source: Source, resolve: Side | undefined): WayBack {
  const way: WayBack = {
    restored: source.own,
    edited: false,
    conflicts: [],
    irreversible: [],
    refused: false,
  };
  const states: KubeObject[] = [];
  let anyEdited = false;
  for (const target of liveTargetsOf(app, source)) {
    const expected = app.expected.get(target.key);
    const edited = isEdited(target, expected);
    if (expected?.sources.includes(source)) {
      // Edits to the old manifest that were never forwarded must survive the rollback as well.
      const { merged, conflicts } = mergedContent(expected, target, resolve);
      way.conflicts.push(...conflicts);
      const lastApplied = target.own.metadata.annotations?.[LAST_APPLIED];
      states.push(
        withoutDefaults(
          objectFrom({ ...merged, status: target.own.status }, target.own, lastApplied),
          target,
        ),
      );
      anyEdited ||= edited;
    } else if (edited) {
      const cause = source.forward.findings[0]?.message ?? 'the source no longer gives this target';
      way.irreversible.push(
        lost({ object: target.key, reason: 'Conflict', message: `its edits have no way back: ${cause}` }),
      );
    }
  }
  if (states.length === 0) return way;
  const reverse = app.setup.rules.reverse(source.own, states, app.conversions);
  const calls = work.aside();
  for (const call of reverse.pending) calls.attempt({ type: 'convert', id: call.id, call });
  work.actions.push(...calls.actions);
  if (!anyEdited) return { ...way, restored: { ...source.own, status: reverse.source.status } };
  way.irreversible.push(...[...reverse.findings, ...calls.findings].map(lost));
  way.restored = reverse.source;
  way.edited = !equal(contentOf(reverse.source), contentOf(source.own));
  if (way.edited && !calls.busy) trial(work, source, way);
  return way;
}

/** The targets' status for the source. `behind` says that the source holds something its operator has yet to apply. */
export function statusOfSource(
  app: App,
  source: Source,
  { restored }: WayBack,
  behind: boolean,
): Json | undefined {
  const main = mainTargetOf(app, source);
  // A status that no target contributes to is the source's own, generations included.
  if (
    main === undefined ||
    (observedGenerationOf(main.own) === undefined && equal(restored.status, source.own.status))
  ) {
    return restored.status;
  }
  return translateGenerations(
    restored.status,
    behind ? Infinity : generationOf(main.stored),
    generationOf(source.stored),
  );
}

/** Status goes back as far as it can, so a refusal is no finding. */
export function mirrorStatus(work: Work, source: Source, status: Json | undefined): void {
  const { kind, stored } = source;
  const withoutGenerations = (value: Json | undefined): Json | undefined =>
    translateGenerations(value ?? {}, 0, 0);
  const same = kind.resource.hasStatus
    ? equal(status ?? {}, stored.status ?? {})
    : equal(withoutGenerations(status), withoutGenerations(stored.status));
  if (same) return;
  const object = { ...stored, metadata: { ...stored.metadata, managedFields: undefined }, status };
  const id = `status ${source.uid} ${digest(withoutGenerations(status))} ${kind.resource.hasStatus ? digest(status) : ''}`;
  const write = work.aside();
  write.attempt({
    type: kind.resource.hasStatus ? 'updateStatus' : 'update',
    id,
    kind,
    object,
    lenient: true,
  });
  work.actions.push(...write.actions);
}
