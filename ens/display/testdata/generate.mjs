// Prints addresses.tsv: a coin type, bytes, and the text that ENS's own library gives them.
//   npm install @ensdomains/address-encoder@1.1.4 && node generate.mjs > addresses.tsv
import { createHash } from "node:crypto";
import { getCoderByCoinType } from "@ensdomains/address-encoder";

// A shape is hex in which <n> stands for n arbitrary bytes.
const scripts = ["76a914<20>88ac", "a914<20>87"];
/** @type {[coins: number[], shapes: string[]][]} */
const cases = [
  [[0, 2, 20, 22], [...scripts, "0014<20>", "0020<32>", "5120<32>"]],
  [[3, 5, 133, 145, 175], scripts],
  [[60, 61, 137, 178, 246, 500, 700, 818, 820, 889, 1001, 1007, 6060, 9797, 52752, 0x80000000 + 8453], ["<20>"]],
  [[118, 313, 330, 459, 714, 931, 1023, 9000], ["<20>"]],
  [[148, 283, 354, 434, 472, 501, 508, 784, 1237], ["<32>", "0000<30>"]],
  [[144], ["00<20>"]],
  [[195], ["41<20>"]],
  [[1815], ["01<56>", "61<28>"]],
];
for (const [coins, shapes] of cases) {
  for (const coin of coins) {
    for (const shape of shapes) {
      const noise = createHash("sha512").update(coin + shape).digest("hex");
      const hex = shape.replace(/<(\d+)>/, (_, size) => noise.slice(0, 2 * size));
      const text = getCoderByCoinType(coin).encode(Uint8Array.from(Buffer.from(hex, "hex")));
      console.log([coin, hex, text].join("\t"));
    }
  }
}
