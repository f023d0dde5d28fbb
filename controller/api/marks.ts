import type { Json, JsonObject } from '../data/json.ts';
import { getOwn, isObject, setOwn } from '../data/json.ts';
import { DEPLOY_TOOLS } from './deploy-tools.ts';
import { withMetadata, type KubeObject, type ObjectMeta, type StringMap } from './object.ts';
import { GROUP } from './object.ts';
import { withoutOptOuts } from './opt-outs.ts';
import type { OperatorSpec } from './rules.ts';

export const MARK_PREFIX = `${GROUP}/`;
export const STANDBY_LABEL = `${GROUP}/standby`;
/** Repeats the state `deleting` where a policy's selector can see it. */
export const DELETING_LABEL = `${GROUP}/deleting`;
export const MIGRATION_MARK = `${GROUP}/migration-uid`;
export const STATE_MARK = `${GROUP}/state`;
export const APP_MARK = `${GROUP}/app`;
/** On a standby copy: the deploy tools that may edit it. */
export const OPEN_TO_MARK = `${GROUP}/open-to`;
/** Everything that the fence need not read, as JSON. */
export const DETAILS_MARK = `${GROUP}/details`;

/** An active source has no mark at all. */
export type MarkState =
  /** A target that its operator runs. */
  | 'active'
  /** Handing over: its operator is told to stop, but it still takes writes. */
  | 'draining'
  /** Handing over: closed, and still the truth. */
  | 'outgoing'
  /** Closed; the other side is the truth. */
  | 'standby'
  /** On standby, and takes edits to its content, which are carried to the active side. */
  | 'forwarding'
  /** Closed, and its user may delete it: an original whose target is gone, or a paused target that has no source. */
  | 'deletable'
  /** Without finalizers, and about to be deleted by shadowshift. */
  | 'deleting';

export function isInFlightState(state: string | undefined): boolean {
  return state === 'draining' || state === 'outgoing';
}

/** What version 0.1 stored for `deleting`. */
export const FORMER_DELETING = 'released';

/** The user's values under the keys that a mark overwrites. Null: the key was absent. */
type Earlier = { labels?: Record<string, string | null>; annotations?: Record<string, string | null> };

/** What a source and one of its targets held when they were last merged, in the target's terms. */
export type Synced = {
  /** Goes up with each record that is written on the target. A receipt counts only for the serial that it names. */
  serial?: number;
  /** A fingerprint of the content: the base of the next merge. */
  base?: Json;
  /** The base for the finalizers. */
  sharedFinalizers?: string[];
  /** A digest of what the rules gave, if the target has all of that. */
  sent?: string;
  /** Digests of those rules, and of the target's schema. */
  rules?: string;
  schema?: string;
};

type CommonFields = {
  migration: string;
  state: MarkState;
  app: string;
  /** The handover that last touched the object. */
  handover?: string;
  /** Draining or outgoing: its operator is to go on seeing it, for `overlapSeconds`. */
  overlap?: boolean;
  /** Finalizers that the object has, but must not carry in its present state. */
  finalizers?: string[];
  /** The fields last written are still shadowshift's in managedFields. */
  ownsFields?: boolean;
  earlier?: Earlier;
};

/** A source that is being handed over, or an original. */
type SourceFields = {
  /** The keys of the targets that it was handed over to. */
  targets?: string[];
  /** The marks of those targets that have an owner, whose operator may reset their annotations. */
  targetMarks?: Record<string, Partial<Mark>>;
  /** The finalizers that it has only from the new operator, and that the old one may not know. */
  borrowed?: string[];
  /** While outgoing: a gate will ask whether the new operator has seen its targets. */
  awaitsOperator?: boolean;
  /** Version 0.2 noted here the targets whose edits a rollback had written into it. */
  restored?: Record<string, Json>;
};

type TargetFields = Synced & {
  /** The generation at which shadowshift left it. A higher one is somebody's edit. */
  generation?: number;
  /** Fields that admission has added, with a digest of each. */
  defaults?: [path: (string | number)[], digest: string][];
};

/** An inactive target. */
type CopyFields = TargetFields & {
  /** The deploy tools that may edit it, joined by commas. */
  openTo?: string;
  /** The way home made it of an original, and it has not been synced since. */
  inherited?: boolean;
};

/** A target that is active, or that a rollback is closing. */
type ActiveFields = TargetFields & {
  /** When an edit to its original was last forwarded. */
  forwardedAt?: string;
  /** A digest of the status with which it was activated. */
  copiedStatus?: string;
  /** While outgoing: no source takes over from it. */
  sourceless?: boolean;
};

/** The fields of the other roles can be read, and are absent. */
type Role<Fields> = CommonFields &
  Fields & { [Key in Exclude<keyof (SourceFields & CopyFields & ActiveFields), keyof Fields>]?: undefined };

export type Mark = Role<SourceFields> | Role<CopyFields> | Role<ActiveFields>;

type Marked = { metadata: ObjectMeta };

/** Comes first in the details. Version 0.1 stored no format. */
const FORMAT = { format: 2 };
const FORMAT_PREFIX = JSON.stringify(FORMAT).slice(0, -1);

/** Whether version 0.1 marked it. That put every tool's opt-outs on each object, as part of the mark. */
export function hasFormerMark({ metadata: { annotations } }: Marked): boolean {
  return annotations?.[MIGRATION_MARK] !== undefined && !annotations[DETAILS_MARK]?.startsWith(FORMAT_PREFIX);
}

/** Damaged while no fence stood, they count as none. The object is then treated as edited and unsynced. */
function parseDetails(text = '{}'): JsonObject {
  try {
    const details: unknown = JSON.parse(text);
    return isObject(details) ? details : {};
  } catch {
    return {};
  }
}

export function readMark({ metadata: { annotations } }: Marked): Mark | undefined {
  const migration = annotations?.[MIGRATION_MARK];
  if (annotations === undefined || migration === undefined) return undefined;
  const stored = annotations[STATE_MARK] ?? 'standby';
  // In place, since this runs several times for each write, and a rest or spread here is slow.
  return Object.assign(parseDetails(annotations[DETAILS_MARK]), {
    format: undefined,
    migration,
    state: (stored === FORMER_DELETING ? 'deleting' : stored) as MarkState,
    app: annotations[APP_MARK] ?? '',
    openTo: annotations[OPEN_TO_MARK],
  });
}

/** Whether the object's operator must keep off it. */
export function isInactive({ metadata }: Marked): boolean {
  return (metadata.annotations?.[STATE_MARK] ?? 'active') !== 'active';
}

/** Whether a handover is taking the object from its operator. */
export function isLeaving({ metadata }: Marked): boolean {
  return isInFlightState(metadata.annotations?.[STATE_MARK]);
}

/** Whether an inactive object is to stay in its operator's sight until the other side has taken over. */
export function isOverlapping(object: Marked): boolean {
  return isLeaving(object) && readMark(object)?.overlap === true;
}

function usersOwn(map: StringMap | undefined, earlier: Earlier['labels']): StringMap {
  const own = Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => !key.startsWith(MARK_PREFIX)));
  for (const [key, value] of Object.entries(earlier ?? {})) {
    if (value === null) delete own[key];
    else setOwn(own, key, value);
  }
  return own;
}

function withMaps<T extends KubeObject>(object: T, labels: StringMap, annotations: StringMap): T {
  const orAbsent = (map: StringMap): StringMap | undefined => (Object.keys(map).length > 0 ? map : undefined);
  return withMetadata(object, { labels: orAbsent(labels), annotations: orAbsent(annotations) });
}

/** The object as its user knows it: no marks or opt-outs, and their own values back in place. */
export function withoutMarks<T extends KubeObject>(object: T, mark = readMark(object)): T {
  const { labels, annotations } = withoutOptOuts(object).metadata;
  const own = usersOwn(annotations, mark?.earlier?.annotations);
  const tools = hasFormerMark(object) ? Object.values(DEPLOY_TOOLS) : [];
  for (const [key, protect] of tools.flatMap(({ optOuts }) => Object.entries(optOuts))) {
    const earlier = mark?.earlier?.annotations?.[key] ?? undefined;
    const current = annotations?.[key];
    // A value that is not the one written is an edit by the user, and stands.
    const value = current === protect(earlier) ? earlier : current;
    if (value === undefined) delete own[key];
    else own[key] = value;
  }
  return withMaps(object, usersOwn(labels, mark?.earlier?.labels), own);
}

function pauseSwitch(operator: OperatorSpec, state: MarkState): Pick<OperatorSpec, 'labels' | 'annotations'> {
  // The proxy sets its switch only in what the operator sees.
  if (state === 'active' || operator.standby === 'Proxy') return {};
  return operator.standby === 'Label' ? { labels: { [STANDBY_LABEL]: 'true' } } : operator;
}

/** Marks an object that has no marks (see `withoutMarks`). */
export function withMark<T extends KubeObject>(object: T, mark: Mark, operator: OperatorSpec): T {
  const maps = { labels: { ...object.metadata.labels }, annotations: { ...object.metadata.annotations } };
  const earlier: Earlier = {};
  const pause = pauseSwitch(operator, mark.overlap ? 'active' : mark.state);
  for (const part of ['labels', 'annotations'] as const) {
    for (const [key, value] of Object.entries(pause[part] ?? {})) {
      if (key !== STANDBY_LABEL) setOwn((earlier[part] ??= {}), key, getOwn(maps[part], key) ?? null);
      setOwn(maps[part], key, value);
    }
  }
  const { migration, state, app, openTo, ...details } = mark;
  if (state === 'deleting') maps.labels[DELETING_LABEL] = 'true';
  details.earlier = earlier.labels || earlier.annotations ? earlier : undefined;
  Object.assign(maps.annotations, {
    [MIGRATION_MARK]: migration,
    [STATE_MARK]: state,
    [APP_MARK]: app,
    // Twice: to come first, and to replace the undefined that `readMark` leaves.
    [DETAILS_MARK]: JSON.stringify(Object.assign({}, FORMAT, details, FORMAT)),
    ...(openTo && { [OPEN_TO_MARK]: openTo }),
  });
  return withMaps(object, maps.labels, maps.annotations);
}

/** Whether the mark is in today's format, with its pause switch. */
export function isFullyMarked({ metadata }: Marked, state: MarkState, operator: OperatorSpec): boolean {
  const pause = pauseSwitch(operator, state);
  const holds = (part: 'labels' | 'annotations'): boolean =>
    Object.entries(pause[part] ?? {}).every(([key, value]) => getOwn(metadata[part], key) === value);
  return holds('labels') && holds('annotations') && !hasFormerMark({ metadata });
}
