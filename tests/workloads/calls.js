// Does little but call and return, so that samples fall in prologues and epilogues.
function inner(total) {
  return (total * 31 + 1) & 0xffff;
}

function middle(total) {
  // One argument too many takes the epilogue that moves the return address.
  return (inner(total) + inner(total >> 1, 0)) & 0xffff;
}

function outer(total) {
  return (middle(total) + middle(total >> 1)) & 0xffff;
}

function main(turns) {
  let total = 0;
  for (let turn = 0; turn < turns; turn++) total = outer(total);
  return total;
}

main(Number(process.argv[2]));
if (process.argv[3] === "step") {
  // For stepper.c.
  require("fs").writeSync(1, `${process.pid}`);
  for (;;) main(1000);
}
