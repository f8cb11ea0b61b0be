// One method that runs both inlined and out of line.
use std::time::Instant;

macro_rules! spin {
    ($ms:expr) => {
        let start = Instant::now();
        while start.elapsed().as_millis() < $ms {
            for _ in 0..200000 {
                unsafe { std::arch::asm!("nop") };
            }
        }
    };
}

struct Grid<T>(T);

impl<T> Grid<T> {
    #[inline(always)]
    fn sweep(&self) {
        spin!(150);
    }
}

fn main() {
    let grid = Grid(1u32);
    grid.sweep();
    let out_of_line: fn(&Grid<u32>) = Grid::sweep;
    unsafe { std::ptr::read_volatile(&out_of_line)(&grid) };
}
