// The stack tree without the frames that the reader has turned off.

/** @import { Profile } from "./profile.js" */

/** The function of the root, and of a frame that is not shown. */
export const NO_FUNCTION = -1;

export class CallTree {
  /**
   * @param {Profile} profile
   * @param {boolean} showsInlined
   * @param {boolean} showsKernel
   */
  constructor({ frames, places, functions }, showsInlined, showsKernel) {
    const shown = places.func.map((func, place) => {
      const isOff =
        (!showsInlined && places.isInlined[place]) ||
        (!showsKernel && functions[func].kind === "kernel");
      return isOff ? NO_FUNCTION : func;
    });
    const count = frames.place.length;
    const func = new Int32Array(count).fill(NO_FUNCTION);
    const owner = new Int32Array(count);
    const caller = new Int32Array(count);
    for (let frame = 1; frame < count; frame++) {
      func[frame] = shown[frames.place[frame]];
      caller[frame] = owner[frames.parent[frame]];
      owner[frame] = func[frame] === NO_FUNCTION ? caller[frame] : frame;
    }
    this.func = func;
    /** The frame that gets a frame's samples: itself, or its nearest caller that is shown. */
    this.owner = owner;
    /** The nearest caller that is shown. */
    this.caller = caller;
    this.end = frames.end;
  }

  /**
   * The next frame that may be shown with the same caller.
   * @param {number} frame
   */
  after(frame) {
    return this.func[frame] === NO_FUNCTION ? frame + 1 : this.end[frame];
  }

  /**
   * By frame, 1 if the function is on its stack.
   * @param {number} func
   */
  stacksWith(func) {
    const marks = new Uint8Array(this.func.length);
    for (let frame = this.func.indexOf(func); frame >= 0;) {
      marks.fill(1, frame, this.end[frame]);
      frame = this.func.indexOf(func, this.end[frame]);
    }
    return marks;
  }
}
