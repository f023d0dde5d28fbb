import type { Registry } from 'prom-client';
import type { Listener, Route } from './listen.ts';
import { listen } from './listen.ts';

/** An address is HOST:PORT or :PORT. Port 0 picks a free one; "0", or none, turns the endpoint off. */
export type MonitoringOptions = { metricsAddress?: string; probeAddress?: string; ready(): boolean };

/** The URLs have no path: /metrics and any pages are under the first, the probes under the second. */
export type Endpoints = { metricsUrl?: string; probeUrl?: string; close(): Promise<void> };

function metricsRoute(registry: Registry): Route {
  return async ({ pathname }) =>
    pathname === '/metrics'
      ? { status: 200, body: await registry.metrics(), type: registry.contentType }
      : undefined;
}

function probeRoute(ready: () => boolean): Route {
  return ({ pathname }) => {
    if (pathname !== '/healthz' && pathname !== '/readyz') return undefined;
    return pathname === '/healthz' || ready()
      ? { status: 200, body: 'ok\n' }
      : { status: 503, body: 'not ready\n' };
  };
}

export async function serveMonitoring(
  options: MonitoringOptions,
  registry: Registry,
  pages: Route[] = [],
): Promise<Endpoints> {
  const { metricsAddress = '0', probeAddress = '0' } = options;
  const probes = [probeRoute(() => options.ready())];
  const telemetry = [metricsRoute(registry), ...pages];
  const listeners: Listener[] = [];
  const close = async (): Promise<void> => {
    await Promise.all(listeners.map((listener) => listener.close()));
  };
  const open = async (address: string, option: string, routes: Route[]): Promise<string | undefined> => {
    if (address === '0') return undefined;
    const listener = await listen(address, option, routes);
    listeners.push(listener);
    return listener.url;
  };
  try {
    const shared = metricsAddress === probeAddress;
    const metricsUrl = await open(
      metricsAddress,
      '--metrics-bind-address',
      shared ? [...probes, ...telemetry] : telemetry,
    );
    const probeUrl = shared ? metricsUrl : await open(probeAddress, '--health-probe-bind-address', probes);
    return { metricsUrl, probeUrl, close };
  } catch (error) {
    await close();
    throw error;
  }
}
