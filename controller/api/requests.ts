import { z } from 'zod';
import { count, generation } from './common.ts';
import { GROUP } from './object.ts';

/** On an AppMigration: the id of the entry of `spec.requests` that was last passed on to it. */
export const REQUEST_ANNOTATION = `${GROUP}/request`;

const MAX_REQUESTS = 2000;

const request = z.strictObject({
  app: z.string().min(1).max(1024).describe('The app, as `shadowshift status` names it.'),
  state: z.enum(['Mirrored', 'CutOver', 'Completed']).describe('Where it should be. Mirrored is a rollback.'),
  discardEdits: z.boolean().optional().describe('Lets a rollback lose edits that the old API cannot hold.'),
  attempt: count.optional().describe('Change it to ask for the same state again.'),
});

export const requests = z
  .array(
    request.meta({
      'x-kubernetes-validations': [
        {
          rule: "!has(self.discardEdits) || !self.discardEdits || self.state == 'Mirrored'",
          message: 'discardEdits is only for state: Mirrored',
        },
      ],
    }),
  )
  .max(MAX_REQUESTS)
  .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['app'] });

const outcome = z.object({
  app: z.string().describe('The app.'),
  passedOn: z.string().optional().describe('The id of the entry, once the AppMigration has been changed.'),
  result: z
    .enum(['Pending', 'Done', 'Blocked', 'Overridden', 'NoSuchApp'])
    .describe('Overridden: a person or a policy has since asked for another state.'),
  message: z.string().optional().describe('Why it is not done. It holds no field values.'),
});

export const requestsStatus = z.object({
  observedGeneration: generation.optional(),
  apps: z.array(outcome).describe('One entry for each request.'),
});

export type AppRequest = z.output<typeof request>;
export type RequestOutcome = z.output<typeof outcome>;
