// The entries of all tracks again, in the order of their frames. Counting then walks memory in
// order, where going by time would miss the cache at every sample.

/** @import { Entries, Track } from "./profile.js" */

/** @typedef {Entries & {track: Int32Array}} StackOrder */

/**
 * @param {Track[]} tracks
 * @param {number} frameCount
 * @returns {StackOrder}
 */
export function orderByStack(tracks, frameCount) {
  const next = new Int32Array(frameCount + 1);
  for (const { frame } of tracks) {
    for (let i = 0; i < frame.length; i++) next[frame[i] + 1]++;
  }
  for (let frame = 0; frame < frameCount; frame++) next[frame + 1] += next[frame];
  const count = next[frameCount];
  const from = new Float64Array(count);
  const ordered = {
    from,
    to: tracks.some((track) => track.hasEnds) ? new Float64Array(count) : from,
    frame: new Int32Array(count),
    samples: new Float64Array(count),
    period: new Float64Array(count),
    track: new Int32Array(count),
  };
  tracks.forEach((track, index) => {
    for (let i = 0; i < track.count; i++) {
      const at = next[track.frame[i]]++;
      ordered.from[at] = track.from[i];
      ordered.to[at] = track.to[i];
      ordered.frame[at] = track.frame[i];
      ordered.samples[at] = track.samples[i];
      ordered.period[at] = track.period[i];
      ordered.track[at] = index;
    }
  });
  return ordered;
}
