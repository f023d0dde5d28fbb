import type { ObjectMeta } from './object.ts';
import { GROUP } from './object.ts';

/** On the Migration of a second leg: the name of the first. */
export const RETURNS_ANNOTATION = `${GROUP}/returns`;
/** On a Migration: the old CRDs that were replaced or deleted. What bears these names now is not the old API. */
export const VACATED_ANNOTATION = `${GROUP}/vacated`;

/**
 * On both legs while `return --keep-originals` changes their objects' marks. The controller then runs none of their
 * apps, leaves their fences to the command, and says so with this reason.
 */
export const RETURNING_ANNOTATION = `${GROUP}/returning`;
export const RETURNING_REASON = 'Returning';

export function isReturning({ metadata }: { metadata: ObjectMeta }): boolean {
  return metadata.annotations?.[RETURNING_ANNOTATION] !== undefined;
}

export function returnNameOf(migration: string): string {
  return `${migration}-return`;
}

export function firstLegOf({ metadata }: { metadata: ObjectMeta }): string | undefined {
  return metadata.annotations?.[RETURNS_ANNOTATION];
}

export function vacatedCrds({ metadata }: { metadata: ObjectMeta }): string[] {
  return metadata.annotations?.[VACATED_ANNOTATION]?.split(',') ?? [];
}
