//! Where arrays are inside a kernel, and the memory for those that are its own.
//!
//! All large buffers share one allocation. Those that threads share come first, then a block of private
//! ones for each thread.

use rhomb_ir::{BinaryOp, CastOp, Compound, IntPredicate, Type, Value};
use rhomb_optimize::{Dimension, Layout};
use rhomb_scop::ArrayId;

use crate::kernel::Kernel;

/// A kernel that would need more scratch memory than this leaves the work to the original nest.
const MAX_SCRATCH: i64 = 256 << 20;
/// Buffers up to this size live on the stack.
const MAX_ON_STACK: i64 = 1024;
const CACHE_LINE: i64 = 64;

/// Where subscript zero of an array is, and the bytes of a step in each dimension.
#[derive(Clone)]
pub(crate) struct Placement {
    pub base: Value,
    pub strides: Vec<Value>,
    /// If the first subscript selects a pointer to a row, the first and last one that may be read.
    pub rows: Option<[Value; 2]>,
}

/// The buffers that go on the heap: the shared ones, and the private ones.
pub(crate) struct Heap {
    sizes: [Value; 2],
    /// Each buffer's part and its offset in that.
    buffers: Vec<(ArrayId, usize, Value)>,
}

impl Heap {
    pub fn is_empty(&self) -> bool {
        self.buffers.is_empty()
    }
}

/// A truth value takes a byte in a buffer.
pub(crate) fn memory_type(ty: Type) -> Type {
    if ty == Type::BOOL { Type::I8 } else { ty }
}

impl Kernel<'_> {
    pub fn size_of(&self, ty: Type) -> i64 {
        self.module.size_of(ty).expect("data has a size") as i64
    }

    /// Fills `placements`, but for the bases of the buffers on the heap.
    pub fn place_arrays(&mut self) -> Heap {
        let mut heap = Heap { sizes: [self.a.i64(0); 2], buffers: Vec::new() };
        for (id, layout) in &self.plan.layouts {
            let placement = match layout {
                Layout::Registers { .. } | Layout::Unused => None,
                Layout::Memory { base, strides, rows } => {
                    let strides = strides.iter().map(|stride| self.a.stride(stride, false)).collect();
                    Some(Placement {
                        base: self.invariants[base],
                        strides,
                        rows: rows.as_ref().map(|rows| self.a.ends(rows)),
                    })
                }
                Layout::Buffer { ty, dimensions, private, .. } => {
                    let (size, shift, strides) = self.measure(memory_type(*ty), dimensions);
                    let is_shared = self.plan.thread_test.is_some() && !private;
                    let base = match self
                        .a
                        .func
                        .as_int(size)
                        .filter(|&size| size <= MAX_ON_STACK.into() && !is_shared)
                    {
                        Some(_) if dimensions.is_empty() => self.a.alloca(memory_type(*ty), 8),
                        Some(size) if self.a.func.as_int(shift) == Some(0) => self.a.alloca(
                            self.module.types().intern(Compound::Array(Type::I8, size as u64)),
                            CACHE_LINE as u64,
                        ),
                        _ => {
                            let part = usize::from(!is_shared);
                            heap.buffers.push((id, part, self.a.add(heap.sizes[part], shift)));
                            let end = self.a.add(heap.sizes[part], size);
                            heap.sizes[part] = self.round_up(end);
                            self.sink
                        }
                    };
                    Some(Placement { base, strides, rows: None })
                }
            };
            self.placements.push(placement);
        }
        heap
    }

    /// The offset of a thread's private block.
    fn private_offset(&mut self, heap: &Heap, thread: Value) -> Value {
        let before = self.a.mul(heap.sizes[1], thread);
        self.a.add(heap.sizes[0], before)
    }

    /// Puts the heap's buffers, as `thread` sees them, in the memory from `start` on.
    pub fn place_heap(&mut self, heap: &Heap, start: Value, thread: Value) {
        let offset = self.private_offset(heap, thread);
        let parts = [start, self.a.offset(start, offset)];
        for &(id, part, offset) in &heap.buffers {
            self.placements[id].as_mut().expect("a buffer has a placement").base =
                self.a.offset(parts[part], offset);
        }
    }

    /// A buffer's size in bytes, the offset of its subscript zero, and its strides.
    fn measure(&mut self, ty: Type, dimensions: &[Dimension]) -> (Value, Value, Vec<Value>) {
        let size = self.size_of(ty);
        let (mut size, mut shift, mut strides) = (self.a.i64(size), self.a.i64(0), Vec::new());
        for dimension in dimensions.iter().rev() {
            strides.insert(0, size);
            let length = match dimension {
                Dimension::Fixed(length) => self.a.i64(*length),
                Dimension::AtMost(limit, extent) => {
                    let (limit, length) = (self.a.i64(*limit), self.a.length(extent));
                    self.a.extremum(false, limit, length)
                }
                Dimension::Dynamic(extent) => {
                    let [first, _] = self.a.ends(extent);
                    let skipped = self.a.mul(first, size);
                    shift = self.a.binary(BinaryOp::Sub, shift, skipped);
                    self.a.length(extent)
                }
            };
            size = self.a.checked_mul(size, length);
        }
        (size, shift, strides)
    }

    fn round_up(&mut self, bytes: Value) -> Value {
        let (padded, mask) = (self.a.add_constant(bytes, CACHE_LINE - 1), self.a.i64(-CACHE_LINE));
        self.a.binary(BinaryOp::And, padded, mask)
    }

    /// The allocation, and its first address that is aligned to a cache line. Returns false from the kernel
    /// if there is none to be had.
    pub fn allocate(&mut self, heap: &Heap, threads: Value) -> (Value, Value) {
        let (current, give_up) = (self.a.block, self.a.func.add_block());
        self.a.block = give_up;
        let no = self.a.bool(false);
        self.a.ret(Some(no));
        self.a.block = current;
        let limit = self.a.i64(MAX_SCRATCH);
        heap.sizes.iter().for_each(|&size| self.a.demand_le(size, limit));
        self.a.require(give_up);
        let bytes = self.private_offset(heap, threads);
        let padded = self.a.add_constant(bytes, CACHE_LINE);
        let (scratch, null) = (self.a.call(Type::PTR, "malloc", &[padded]), self.a.zero(Type::PTR));
        let succeeded = self.a.icmp(IntPredicate::Ne, scratch, null);
        self.a.demand(succeeded);
        self.a.require(give_up);
        let address = self.a.cast(CastOp::PtrToInt, scratch, Type::I64);
        let aligned = self.round_up(address);
        let slack = self.a.binary(BinaryOp::Sub, aligned, address);
        (scratch, self.a.offset(scratch, slack))
    }
}
