// Burns time three JavaScript calls deep.
function inner(total) {
  for (let turn = 0; turn < 200000; turn++) total = (total * 31 + turn) | 0;
  return total;
}

function middle() {
  let total = 0;
  for (let turn = 0; turn < 250; turn++) total = inner(total);
  return total;
}

function outer() {
  return middle() + 1;
}

outer();
