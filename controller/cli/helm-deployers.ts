import { UserError } from '../data/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { helmStandings, readOriginals } from '../retire/originals.ts';
import type { MigrationWithApps } from '../progress/migration.ts';
import type { MigrationView } from '../progress/view-types.ts';

/** Adds the cut-over apps whose Helm release names the old API, as far as the user may read that. */
export async function withHelmDeployers(
  client: KubeClient,
  { migration, apps: records }: MigrationWithApps,
  view: MigrationView,
): Promise<MigrationView> {
  const cutOver = records.filter(({ status }) => status?.active === 'Target' && !status.completing);
  if (cutOver.length === 0) return view;
  const originals = await readOriginals(client, cutOver, migration, { metadataOnly: true }).catch(
    (error: unknown) => (error instanceof UserError ? undefined : Promise.reject(error)),
  );
  if (originals === undefined) return view;
  const standings = await helmStandings(client, originals);
  const apps = view.apps.map((app) => ({ ...app, helm: standings.get(app.name)?.type }));
  const deployers = apps.filter(({ helm, oldManifestAt }) => helm === 'old' || oldManifestAt !== undefined);
  return { ...view, apps, oldManifestCount: deployers.length };
}
