import { z } from 'zod';
import type { Stored } from './common.ts';
import { AGE_COLUMN, defineKind, stringMap } from './common.ts';
import { GROUP } from './object.ts';

/** By UID, so that a set that outlives its Migration means nothing to the next one of that name. */
export const INACTIVE_SET_LABEL = `${GROUP}/inactive-in`;

const spec = z.strictObject({
  objects: stringMap
    .meta({ 'x-kubernetes-map-type': 'atomic' })
    .describe('The name of the app, by the kind, namespace and name of each object.'),
});

export type InactiveSet = Stored<z.output<typeof spec>, never>;

export const INACTIVE_SETS = defineKind({
  kind: 'InactiveSet',
  plural: 'inactivesets',
  namespaced: false,
  description:
    'An InactiveSet lists objects that an Unaware operator may not act for. The controller writes it, and the fence reads it.',
  spec,
  columns: [{ name: 'Migration', type: 'string', jsonPath: '.metadata.ownerReferences[0].name' }, AGE_COLUMN],
});
