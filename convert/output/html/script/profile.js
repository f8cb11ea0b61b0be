// Unpacks the data that page_data.c wrote into the page.

import { orderByStack } from "./stack_order.js";

/** @import { StackOrder } from "./stack_order.js" */

/**
 * @typedef {object} ProfileEvent
 * @property {number} id
 * @property {string} name
 * @property {boolean} isMain
 * @property {boolean} isTime Its periods are nanoseconds.
 * @property {boolean} isWaits
 * @property {boolean} isExact Every occurrence was recorded.
 * @property {boolean} hasPeriods
 * @property {boolean} isCompared The base of the diff has it too.
 *
 * @typedef {object} ProfileFunction
 * @property {string} name With its qualifier.
 * @property {string} binary
 * @property {"user" | "kernel" | "jit" | "process" | "mark"} kind
 *
 * @typedef {object} Source The hot lines of a file.
 * @property {number} file
 * @property {string} doubt Why they are missing or may be wrong, or "".
 * @property {Record<number, string | undefined>} lines By number.
 *
 * @typedef {{pid: number | null, tid: number | null, name: string, process: string}} Thread
 * @typedef {{thread: number, event: number, count: number, hasEnds: boolean}} TrackHead
 *
 * @typedef {object} Facts Times are nanoseconds from the recording's start.
 * @property {string} title
 * @property {string} base The name of the recording that this is compared with, or "".
 * @property {number} startMs Since the epoch, or 0.
 * @property {number} origin Where --time made it start.
 * @property {number} wallTime
 * @property {number} cpuTime
 * @property {number} tick The times of samples are rounded down to this.
 * @property {boolean} weighsSamples
 * @property {boolean} isInverted
 * @property {string[]} notes
 * @property {ProfileEvent[]} events
 * @property {Thread[]} threads
 * @property {ProfileFunction[]} functions
 * @property {string[]} files
 * @property {Source[]} sources
 * @property {number} placeCount
 * @property {number} frameCount
 * @property {TrackHead[]} tracks
 */

/**
 * @typedef {object} Places Each is a line of a function.
 * @property {Int32Array} func
 * @property {Int32Array} file -1 if not known.
 * @property {Int32Array} line
 * @property {Uint8Array} isInlined
 *
 * @typedef {object} Frames One tree of all stacks. Frame 0 is its root.
 * @property {Int32Array} place
 * @property {Int32Array} parent
 * @property {Int32Array} end All that a frame calls lies between it and this.
 *
 * @typedef {object} Entries The samples or waits of one event in one thread, by time.
 * @property {Float64Array} from
 * @property {Float64Array} to The same array, unless the track has ends.
 * @property {Int32Array} frame
 * @property {Float64Array} samples
 * @property {Float64Array} period
 *
 * @typedef {TrackHead & Entries} Track
 * @typedef {{from: number, to: number}} Span
 * @typedef {{places: Places, frames: Frames, tracks: Track[], byStack: StackOrder}} Columns
 * @typedef {Omit<Facts, "tracks"> & Columns & {whole: Span}} Profile
 */

/** The thread of the base's tracks, which have no times either. */
export const BASE_THREAD = -1;

/** Reads unsigned LEB128 numbers. */
class NumberReader {
  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  /** @param {number} count */
  column(count) {
    const { bytes } = this;
    const values = new Float64Array(count);
    let { at } = this;
    for (let i = 0; i < count; i++) {
      let value = 0;
      let scale = 1;
      for (; bytes[at] >= 128; scale *= 128) value += (bytes[at++] - 128) * scale;
      values[i] = value + bytes[at++] * scale;
    }
    this.at = at;
    return values;
  }
}

/**
 * @param {NumberReader} reader
 * @param {number} count
 * @returns {Places}
 */
function readPlaces(reader, count) {
  const func = new Int32Array(reader.column(count));
  const files = new Int32Array(reader.column(count));
  return {
    func,
    file: files.map((value) => (value >> 1) - 1),
    isInlined: new Uint8Array(files.map((value) => value & 1)),
    line: new Int32Array(reader.column(count)),
  };
}

/**
 * @param {NumberReader} reader
 * @param {number} count
 * @returns {Frames}
 */
function readFrames(reader, count) {
  const rises = reader.column(count - 1);
  const place = new Int32Array(count);
  place.set(reader.column(count - 1), 1);
  const parent = new Int32Array(count);
  const end = new Int32Array(count).fill(count);
  for (let frame = 1; frame < count; frame++) {
    let caller = frame - 1;
    for (let rise = rises[frame - 1]; rise > 0; rise--) {
      end[caller] = frame;
      caller = parent[caller];
    }
    parent[frame] = caller;
  }
  return { place, parent, end };
}

/**
 * @param {NumberReader} reader
 * @param {Facts} facts
 * @returns {Track[]}
 */
function readTracks(reader, facts) {
  const count = facts.tracks.reduce((sum, head) => sum + head.count, 0);
  const times = reader.column(count);
  const frames = new Int32Array(reader.column(count));
  const samples = reader.column(count);
  const periods = reader.column(count);
  for (let i = 0, period = 0; i < count; i++) {
    period += periods[i] % 2 ? -(periods[i] + 1) / 2 : periods[i] / 2;
    periods[i] = period;
  }
  let next = 0;
  return facts.tracks.map((head) => {
    const part = [next, (next += head.count)];
    const from = times.subarray(...part);
    const period = periods.subarray(...part);
    const unit = head.hasEnds ? 1 : facts.tick;
    for (let i = 0, time = 0; i < head.count; i++) from[i] = time += from[i] * unit;
    const to = head.hasEnds
      ? reader.column(head.count).map((gap, i) => from[i] + period[i] + gap)
      : from;
    const frame = frames.subarray(...part);
    return { ...head, from, to, frame, samples: samples.subarray(...part), period };
  });
}

/**
 * @param {string} base64
 * @returns {Promise<Profile>}
 */
export async function unpackProfile(base64) {
  const text = atob(base64);
  const gzipped = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) gzipped[i] = text.charCodeAt(i);
  const stream = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const jsonEnd = bytes.indexOf(0);
  /** @type {Facts} */
  const facts = JSON.parse(new TextDecoder().decode(bytes.subarray(0, jsonEnd)));
  const reader = new NumberReader(bytes.subarray(jsonEnd + 1));
  const places = readPlaces(reader, facts.placeCount);
  const frames = readFrames(reader, facts.frameCount);
  const tracks = readTracks(reader, facts);
  const end = tracks.reduce(
    (latest, track) => Math.max(latest, (track.to.at(-1) ?? 0) + facts.tick),
    facts.origin + Math.max(facts.wallTime, facts.tick),
  );
  const whole = { from: facts.origin, to: Math.ceil(end / facts.tick) * facts.tick };
  const byStack = orderByStack(tracks, facts.frameCount);
  return { ...facts, places, frames, tracks, byStack, whole };
}
