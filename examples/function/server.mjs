// A function whose "databases" are JSON files in a folder. It needs nothing but Node.
//   node server.mjs FOLDER        (listens on HOST:PORT, by default 127.0.0.1:8090)
import { randomBytes } from 'node:crypto';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';

const folder = process.argv[2] ?? 'databases';

// The name outside depends on neither the API group nor the UID, because a migration changes both.
const fileOf = ({ metadata }) =>
  join(folder, encodeURIComponent(`${metadata.namespace}_${metadata.name}.json`));

async function load(managed) {
  try {
    return JSON.parse(await readFile(fileOf(managed), 'utf8'));
  } catch (error) {
    if (error.code === 'ENOENT') return undefined;
    throw error;
  }
}

/** Safe to repeat: a database that exists keeps its password. */
async function save(managed) {
  const password = (await load(managed))?.password ?? randomBytes(12).toString('hex');
  await writeFile(fileOf(managed), JSON.stringify({ password, sizeGb: managed.spec.sizeGb }));
  return { connectionDetails: { password: Buffer.from(password).toString('base64') } };
}

const routes = {
  '/observe': async (managed) => {
    const database = await load(managed);
    const resourceUpToDate = database?.sizeGb === managed.spec.sizeGb;
    return { externalObservation: { resourceExists: database !== undefined, resourceUpToDate } };
  },
  '/create': async (managed) => ({ externalCreation: await save(managed) }),
  '/update': async (managed) => ({ externalUpdate: await save(managed) }),
  '/delete': async (managed) => {
    await rm(fileOf(managed), { force: true });
    return {};
  },
};

const server = createServer(async (request, response) => {
  const route = request.method === 'POST' && routes[request.url];
  if (!route) return response.writeHead(404).end();
  const reply = await json(request)
    .then(({ managed }) => route(managed))
    .catch((error) => ({ errMessage: error.message }));
  response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
});

await mkdir(folder, { recursive: true });
server.listen(Number(process.env.PORT ?? 8090), process.env.HOST ?? '127.0.0.1', () => {
  const { address, port } = server.address();
  console.log(`listening on http://${address}:${port}`);
});
