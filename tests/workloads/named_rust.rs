//! Burns time in a method.
mod shapes {
    pub struct Grid(pub u64);

    impl Grid {
        #[inline(never)]
        pub fn fill(&self) {
            for turn in 0..self.0 {
                std::hint::black_box(turn);
            }
        }
    }
}

fn main() {
    std::hint::black_box(shapes::Grid(100_000_000)).fill();
}
