import type { Cluster } from './cluster.ts';

export function sumOf(metrics: string, wanted: (line: string) => boolean) {
  const lines = metrics.split('\n').filter(wanted);
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

export async function serverMetric(cluster: Cluster, series: RegExp) {
  return sumOf((await cluster.kubectl(['get', '--raw', '/metrics'])).stdout, (line) => series.test(line));
}
