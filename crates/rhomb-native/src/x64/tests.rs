//! Frames, and the allocator's checker, on a function that is built by hand.

use super::allocate::{Allocation, allocate, check};
use super::frame::{Frame, Pointers};
use super::inst::{Inst, Mem, Slot};
use super::machine::{Block, Machine, Variable};
use super::op::Op;
use super::reg::{RAX, RCX, RSP, Reg, RegSet};

/// For each list of sizes in turn: variables of those sizes are defined, a call is made, and they are stored.
fn across_calls(rounds: &[&[u8]]) -> Machine {
    let mut machine = Machine::default().recycled();
    for sizes in rounds {
        let mut stores = Vec::new();
        for &size in *sizes {
            let (variable, [load, store]) = match size {
                8 => (Variable::GENERAL, [Op::Mov; 2]),
                _ => (Variable::vector(size), [Op::Movups, Op::MovupsStore]),
            };
            let reg = Reg::new(machine.variables.len());
            machine.variables.push(variable);
            machine.insts.push(Inst::new(load, size).dst(reg).mem(Mem::at(RSP)));
            stores.push(Inst::new(store, size).a(reg).mem(Mem::at(RSP)));
        }
        machine.insts.extend([Inst::of(Op::Call)].into_iter().chain(stores));
    }
    machine.insts.push(Inst::of(Op::Return));
    machine.blocks.push(Block { insts: 0..machine.insts.len(), edges: 0..0 });
    machine
}

fn allocated(before: &Machine) -> (Machine, Allocation, Frame) {
    let mut after = before.clone();
    let allocation = allocate(&mut after, None, RegSet::ALL - RegSet::CALLEE_SAVED, &mut Default::default());
    let frame = Frame::new(&after, &allocation, Pointers::new(&after)).unwrap();
    (after, allocation, frame)
}

#[test]
fn slots_lie_widest_first_then_by_index_and_are_shared() {
    let machine = across_calls(&[&[8, 16, 64, 8, 32, 16], &[16, 8, 64, 64]]);
    let (_, _, frame) = allocated(&machine);
    let offsets: Vec<i32> =
        (Reg::FIRST_VARIABLE..machine.variables.len()).map(|index| frame.slot(Reg::new(index)).0).collect();
    assert_eq!(offsets, [192, 160, 0, 200, 128, 176, /* the second round */ 160, 192, 0, 64]);
    assert_eq!((frame.align, frame.size), (64, 216));
}

#[test]
fn the_checker_notices_faults() {
    let before = across_calls(&[&[8, 8]]);
    let (after, allocation, frame) = allocated(&before);
    assert_eq!(check(&before, &after, &allocation, &frame), Ok(()));
    assert!(
        check(&before, &after, &Allocation::default(), &frame).is_err(),
        "nothing is saved across the call"
    );
    for (position, slot) in [(0, Slot::Dst), (1, Slot::Dst), (3, Slot::A), (4, Slot::A)] {
        let mut wrong = after.clone();
        wrong.insts[position][slot] = if after.insts[position][slot] == RAX { RCX } else { RAX };
        assert!(
            check(&before, &wrong, &allocation, &frame).is_err(),
            "instruction {position} has another register"
        );
    }
}
