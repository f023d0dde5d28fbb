import { z } from 'zod';

export const rolloutStatus = z.object({
  policy: z.string().describe('The MigrationPolicy in use.'),
});
export type RolloutStatus = z.output<typeof rolloutStatus>;
