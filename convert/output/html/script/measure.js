// What the chosen event and side measure, and how a weight of it reads.

import { countText, countedText, durationText, shareText } from "./format.js";
import { WALL_TIME, clockOf } from "./view.js";

/** @import { Profile } from "./profile.js" */
/** @import { View } from "./view.js" */

/**
 * The "other" pair is the base's weight in a comparison, and the blocked part of wall time.
 * @typedef {{samples: number, period: number, otherSamples: number, otherPeriod: number}} Weight
 */

/** As in diff.c. */
const NOISE_DEVIATIONS = 3;

export class Measure {
  /**
   * @param {Profile} profile
   * @param {View} view
   */
  constructor(profile, view) {
    this.isWall = view.event === WALL_TIME;
    this.events = profile.events.filter((event) =>
      this.isWall ? event.isWaits || event === clockOf(profile) : event.name === view.event,
    );
    this.isComparison = view.side === "change" && this.events.every((event) => event.isCompared);
    this.showsBase = view.side === "before";
    this.hasTimeline = !this.isComparison && !this.showsBase;
    this.splitsBlocked = this.isWall && !this.isComparison;
    this.isTime = this.events.every((event) => event.isTime);
    this.hasWaits = this.events.some((event) => event.isWaits);
    this.weighsSamples =
      !this.events.every((event) => event.hasPeriods) ||
      (profile.weighsSamples && !this.isWall && !this.isComparison);
    this.noun = this.hasWaits && !this.isWall ? "wait" : "sample";
  }

  /** @param {Weight} weight */
  size(weight) {
    return this.weighsSamples ? weight.samples : weight.period;
  }

  /** @param {Weight} weight */
  otherSize(weight) {
    return this.weighsSamples ? weight.otherSamples : weight.otherPeriod;
  }

  /**
   * The base has width too, or the code that a change removed would not be drawn.
   * @param {Weight} weight
   */
  width(weight) {
    return this.size(weight) + (this.isComparison ? this.otherSize(weight) : 0);
  }

  /** @param {Weight} weight */
  growth(weight) {
    return this.size(weight) - this.otherSize(weight);
  }

  /**
   * True if chance alone could well part the two sides: a count of n samples varies by its root.
   * @param {Weight} weight
   */
  isNoise(weight) {
    /** @type {(size: number, samples: number) => number} */
    const variance = (size, samples) =>
      samples && !this.events.every((event) => event.isExact) ? size ** 2 / samples : 0;
    const sum =
      variance(this.size(weight), weight.samples) +
      variance(this.otherSize(weight), weight.otherSamples);
    return this.growth(weight) ** 2 <= NOISE_DEVIATIONS ** 2 * sum;
  }

  /** @param {number} period */
  costText(period) {
    return this.isTime ? durationText(period) : countText(period);
  }

  /** @param {Weight} weight */
  growthText(weight) {
    const growth = this.growth(weight);
    return (growth > 0 ? "+" : growth < 0 ? "−" : "") + this.costText(Math.abs(growth));
  }

  /**
   * @param {number} samples
   * @param {number} period
   */
  amountText(samples, period) {
    const cost = this.isTime ? durationText(period) : countedText(Math.round(period), "event");
    return `${cost} in ${countedText(samples, this.noun)}`;
  }

  /** @param {Weight} weight */
  weightText(weight) {
    const { samples, period, otherSamples, otherPeriod } = weight;
    if (this.isComparison) {
      const verdict = this.isNoise(weight) ? ", within noise" : "";
      const sides = `${this.costText(otherPeriod)} → ${this.costText(period)}`;
      return `${sides} (${this.growthText(weight)}${verdict})`;
    }
    if (!this.splitsBlocked) return this.amountText(samples, period);
    const blocked = `${durationText(otherPeriod)} blocked in ${countedText(otherSamples, "wait")}`;
    if (samples === otherSamples) return blocked;
    const count = countedText(samples - otherSamples, "sample");
    const running = `${durationText(period - otherPeriod)} running in ${count}`;
    return otherSamples ? `${running}, ${blocked}` : running;
  }

  /**
   * @param {Weight} weight
   * @param {Weight} whole
   */
  describe(weight, whole) {
    if (this.isComparison) return this.weightText(weight);
    return `${shareText(this.size(weight), this.size(whole))}, ${this.weightText(weight)}`;
  }
}
