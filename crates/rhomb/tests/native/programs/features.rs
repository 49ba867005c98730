use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, mpsc};

struct Noisy(u32);

impl Drop for Noisy {
    fn drop(&mut self) {
        println!("drop {}", self.0);
    }
}

fn main() {
    let one = std::hint::black_box(1usize);
    let (mut sums, mut names) = (HashMap::new(), BTreeMap::new());
    for i in 0..1000 * one as u64 {
        *sums.entry(i % 17).or_insert(0u128) += u128::from(i).pow(9);
        names.insert(format!("{:x}", i * 7 % 20), (i as f64 / 3.0).sqrt());
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort();
    println!("{sums:?} {names:?}");
    std::panic::set_hook(Box::new(|_| ()));
    let caught = std::panic::catch_unwind(|| [Noisy(1), Noisy(2)][one + 1].0);
    println!("{} {:?} {}", caught.is_err(), i32::MAX.checked_add(one as i32), (one as f32 * 1e20) as i32);
    let (total, (sender, receiver)) = (Arc::new(Mutex::new(0)), mpsc::channel());
    for i in 0..3 {
        let (total, sender) = (total.clone(), sender.clone());
        std::thread::spawn(move || sender.send(*total.lock().unwrap() + i).unwrap());
    }
    let bytes: Vec<u8> = (0..999 * one).map(|i| (i * i % 251) as u8).collect();
    let dot: u32 = bytes.iter().zip(&bytes[1..]).map(|(&a, &b)| u32::from(a) * u32::from(b.saturating_add(90))).sum();
    println!("{} {dot} {:?}", receiver.iter().take(3).sum::<i32>(), "a,b,,ß".to_uppercase().split(',').collect::<Vec<_>>());
}
