import type { Mark, MarkState } from '../api/marks.ts';
import { withMark } from '../api/marks.ts';
import type { KubeObject, ManagedFieldsEntry } from '../api/object.ts';
import type { ObjectAction, Work } from './actions.ts';
import type { App, Member } from './view.ts';

export type MarkAction = Extract<ObjectAction, { type: 'mark' }>;
export type MarkChange = {
  /** Undefined removes the mark. */
  mark: Mark | undefined;
  /** Omitted: they stay. */
  finalizers?: string[];
  managedFields?: ManagedFieldsEntry[];
};

/** `member`'s mark in a new state, or a first mark. */
export function nextMark(
  app: App,
  member: Member | undefined,
  state: MarkState,
  changes: Partial<Mark> = {},
): Mark {
  return { ...member?.mark, migration: app.setup.uid, app: app.app, state, ...changes };
}

export function finalizersOf({ stored }: Member): string[] {
  return stored.metadata.finalizers ?? [];
}

export function union(...lists: (readonly string[] | undefined)[]): string[] {
  return [...new Set(lists.flatMap((list) => list ?? []))];
}

export function markAction(member: Member, change: MarkChange): MarkAction {
  const { mark, finalizers = finalizersOf(member), managedFields } = change;
  const marked = mark === undefined ? member.own : withMark(member.own, mark, member.kind.operator);
  const object = { ...marked, metadata: { ...marked.metadata, finalizers, managedFields } };
  const id = `mark ${member.uid} ${JSON.stringify([mark, finalizers, managedFields !== undefined])}`;
  return { type: 'mark', id, kind: member.kind, before: member.stored, object };
}

/** For a change that the caller has seen to be needed. */
export function demandMark(
  work: Work,
  member: Member,
  change: MarkChange,
  extra: Partial<MarkAction> = {},
): void {
  work.demand({ ...markAction(member, change), ...extra }, member.key);
}

/** `content` in the place of `member`: a body for an update that is guarded by its resourceVersion. */
export function inPlaceOf(member: Member, content: KubeObject, mark: Mark): KubeObject {
  const { labels, annotations } = content.metadata;
  const metadata = { ...member.stored.metadata, labels, annotations, managedFields: undefined };
  return withMark({ ...content, metadata }, mark, member.kind.operator);
}

/** Those that none of the others owns. A cycle goes all at once. */
export function ownersFirst<T extends Member>(members: readonly T[]): readonly T[] {
  const uids = new Set(members.map(({ uid }) => uid));
  const layer = members.filter(
    ({ stored }) => !stored.metadata.ownerReferences?.some(({ uid }) => uids.has(uid)),
  );
  return layer.length > 0 ? layer : members;
}

/** Those that own none of the others. */
export function ownersLast<T extends Member>(members: readonly T[]): readonly T[] {
  const owners = new Set(
    members.flatMap(({ stored }) => stored.metadata.ownerReferences?.map(({ uid }) => uid) ?? []),
  );
  const layer = members.filter(({ uid }) => !owners.has(uid));
  return layer.length > 0 ? layer : members;
}
