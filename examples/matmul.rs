//! A textbook matrix product in safe Rust. docs/languages.md shows how to build it through Rhomb.

#[inline(never)]
fn matmul(n: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

fn main() {
    let n: usize = std::env::args().nth(1).map_or(1000, |size| size.parse().expect("a size"));
    let a: Vec<f64> = (0..n * n).map(|i| (i % 97) as f64 / 7.0).collect();
    let b: Vec<f64> = (0..n * n).map(|i| (i % 89) as f64 / 3.0).collect();
    let mut c = vec![0.0; n * n];
    matmul(n, &a, &b, &mut c);
    println!("{:?}", c.iter().sum::<f64>());
}
