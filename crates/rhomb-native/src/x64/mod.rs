//! The x86-64 target: from one function's IR to its [`Code`].
//!
//! | Step | `-O0` | `-O2` |
//! | --- | --- | --- |
//! | [`select`] | each instruction alone | with patterns, tail calls and branch weights |
//! | [`improve`] | | dead code, hoisting, sharing, folded loads |
//! | [`allocate`] | within blocks | across blocks |
//! | [`layout`] | as selected | by frequency, with the frame built late |
//! | [`emit`] | the same | the same |

mod abi;
mod allocate;
mod assembler;
mod attributes;
mod emit;
mod encode;
mod expand;
mod frame;
mod improve;
mod inst;
mod layout;
mod machine;
mod op;
mod plan;
mod prologue;
mod reg;
mod select;
mod table;
#[cfg(test)]
mod tests;

use rhomb_ir::{FunctionSymbol, LeanBody, Map};
use rhomb_target::VectorLevel;

use self::assembler::Assembler;
use self::attributes::Attributes;
use self::frame::{Frame, Pointers};
use self::layout::Layout;
use self::machine::{Machine, StackObject};
use self::plan::Plan;
use self::reg::RegSet;
use crate::code::Code;
use crate::symbols::Symbols;
use crate::{Fault, Tier};

/// Compiles the functions of one module, one after another. What it keeps between them changes no output.
pub struct Compiler<'a> {
    symbols: &'a Symbols<'a>,
    tier: Tier,
    attributes: Map<&'a [&'a str], Result<Attributes, String>>,
    layouts: select::Layouts,
    machine: Machine,
    buffers: allocate::Buffers,
    assembler: Assembler,
}

impl<'a> Compiler<'a> {
    pub fn new(symbols: &'a Symbols<'a>, tier: Tier) -> Self {
        let (attributes, layouts, machine, buffers, assembler) = Default::default();
        Self { symbols, tier, attributes, layouts, machine, buffers, assembler }
    }

    pub fn compile(&mut self, function: &'a FunctionSymbol<'a>, body: &LeanBody) -> Result<Code, Fault> {
        let (symbols, optimize) = (self.symbols, self.tier == Tier::O2);
        let attributes = self
            .attributes
            .entry(&function.attributes)
            .or_insert_with(|| Attributes::new(&symbols.module.attributes(&function.attributes.join(" "))));
        let attributes =
            attributes.as_ref().map_err(|construct| Fault::Unsupported(construct.clone(), None))?;
        let input = select::Input { symbols, function, body, attributes, optimize };
        self.machine =
            select::select(input, &mut self.layouts, std::mem::take(&mut self.machine).recycled())?;
        let machine = &mut self.machine;
        machine.needs.frame_pointer |= attributes.keeps_frame_pointer;
        machine.objects.extend(attributes.realigns_stack.then_some(StackObject { size: 0, align: 32 }));
        let plan = optimize.then(|| {
            machine.split_critical_edges();
            let plan = Plan::new(machine);
            improve::improve(machine, &plan, attributes.features);
            plan
        });
        let (plan, pointers) = (plan.as_ref(), Pointers::new(machine));
        let missing = if attributes.features.level == VectorLevel::Avx512 {
            RegSet::EMPTY
        } else {
            RegSet::HIGH_VECTORS
        };
        let before = cfg!(debug_assertions).then(|| machine.clone());
        let allocation = &allocate::allocate(
            machine,
            plan,
            RegSet::ALL - missing - pointers.reserved(),
            &mut self.buffers,
        );
        let frame = &Frame::new(machine, allocation, pointers)?;
        if let Some(Err(message)) = before.map(|before| allocate::check(&before, machine, allocation, frame))
        {
            panic!(
                "the allocation of `{}` is wrong: {message}",
                symbols.module.entry(function.id).signature.name
            );
        }
        frame.resolve_all(machine);
        let layout = &plan
            .map_or_else(|| Layout::plain(machine), |plan| Layout::planned(machine, plan, allocation, frame));
        Ok(emit::emit(
            emit::Finished { machine, plan, allocation, frame, layout, attributes },
            &mut self.assembler,
        ))
    }
}
