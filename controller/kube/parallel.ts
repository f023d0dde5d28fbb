/**
 * Runs `task` for each item, `limit` at a time. It returns only when none is running any more,
 * also after a failure, so that no write outlives the decision that it came from.
 */
export async function inParallel<T>(
  items: readonly T[],
  task: (item: T) => Promise<unknown>,
  limit = 16,
): Promise<void> {
  const remaining = items.values();
  const failures: unknown[] = [];
  const work = async (): Promise<void> => {
    for (const item of remaining) {
      await task(item).catch((error: unknown) => failures.push(error));
      if (failures.length > 0) return;
    }
  };
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, work));
  if (failures.length > 0) throw failures[0];
}
