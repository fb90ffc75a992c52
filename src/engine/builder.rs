//! The one builder that every architecture is written against. Its layers are in `convolution` and `transformer`.

use tract_core::internal::*;
use tract_core::ops::array::TypedConcat;
use tract_core::ops::change_axes::wire_with_rank_broadcast;
use tract_core::ops::einsum::EinSum;
use tract_core::ops::{cast, math};

use super::operators::{Fused, Operator};
use super::{Graph, Weights};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Precision {
    /// jhalak's fused integer operators
    #[default]
    Int8,
    /// tract's stock operators on the dequantized weights: the slow reference
    Float,
    /// The float graph on the GPU, which `--device` chooses
    #[value(skip)]
    Cuda,
}

/// How 7-bit levels stand for floats: `(level - zero) * step`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels {
    pub step: f32,
    pub zero: u8,
}

/// A tensor in a graph under construction.
#[derive(Clone, Copy)]
pub struct Wire {
    pub(super) outlet: OutletId,
    /// `None` for floats.
    pub(super) levels: Option<Levels>,
}

impl From<OutletId> for Wire {
    fn from(outlet: OutletId) -> Self {
        Self { outlet, levels: None }
    }
}

pub struct Builder<'a> {
    pub(super) model: TypedModel,
    pub(super) weights: &'a dyn Weights,
    pub(super) precision: Precision,
    pub(super) linear_passes: usize,
    inputs: Vec<OutletId>,
    /// Each cache before and after a step.
    caches: Vec<(Wire, Wire)>,
}

impl<'a> Builder<'a> {
    pub fn new(weights: &'a dyn Weights, precision: Precision) -> Self {
        Self {
            model: TypedModel::default(),
            weights,
            precision,
            linear_passes: 1,
            inputs: Vec::new(),
            caches: Vec::new(),
        }
    }

    /// Gives the inputs of int8 linear layers 14 bits for twice the work. A language model's outliers need it.
    pub fn with_fine_inputs(self) -> Self {
        Self { linear_passes: 2, ..self }
    }

    /// An extent that is known only when the graph runs.
    pub fn extent(&self, name: &str) -> TDim {
        self.model.sym(name).into()
    }

    /// A float input. `Graph::run` takes inputs in the order that they were declared.
    pub fn input(&mut self, shape: &[TDim]) -> TractResult<Wire> {
        self.declare_input(f32::fact(shape))
    }

    /// A `[rows, width]` input with any number of rows; inputs that name the same `rows` must agree.
    pub fn rows_input(&mut self, rows: &str, width: usize) -> TractResult<Wire> {
        self.input(&[self.extent(rows), width.into()])
    }

    /// Appends one `[hypothesis, width]` row to a cache that `KvCache` carries from step to step.
    pub fn cached(&mut self, row: Wire) -> TractResult<Wire> {
        let row = self.op(AxisOp::Add(1), &[row])?;
        self.extend_cache(row)
    }

    /// Appends `[tokens, width]` to the cache of a single hypothesis, and gives all its tokens so far.
    pub fn cached_run(&mut self, tokens: Wire) -> TractResult<Wire> {
        let tokens = self.op(AxisOp::Add(0), &[tokens])?;
        let all = self.extend_cache(tokens)?;
        self.op(AxisOp::Rm(0), &[all])
    }

    pub fn constant(&mut self, shape: &[usize], values: &[f32]) -> TractResult<Wire> {
        Ok(self.model.add_const(self.next_name(), Tensor::from_shape(shape, values)?)?.into())
    }

    pub fn has(&self, tensor: &str) -> bool {
        self.weights.contains(tensor)
    }

    /// A float tensor of the model file.
    pub fn parameter(&mut self, name: &str, shape: &[usize]) -> TractResult<Wire> {
        self.constant(shape, &self.weights.floats(name, shape)?)
    }

    pub fn shape(&self, x: Wire) -> TractResult<TVec<TDim>> {
        Ok(self.model.outlet_fact(x.outlet)?.shape.to_tvec())
    }

    /// The extent of the last axis.
    pub fn width(&self, x: Wire) -> TractResult<usize> {
        Ok(self.shape(x)?.last().context("a scalar has no width")?.to_usize()?)
    }

    pub fn add(&mut self, x: Wire, y: Wire) -> TractResult<Wire> {
        self.broadcast(math::add(), x, y)
    }

    pub fn mul(&mut self, x: Wire, y: Wire) -> TractResult<Wire> {
        self.broadcast(math::mul(), x, y)
    }

    pub fn einsum(&mut self, axes: &str, x: Wire, y: Wire) -> TractResult<Wire> {
        let inputs = [self.float(x)?, self.float(y)?];
        self.op(EinSum::new(axes.parse()?, DatumType::F32), &inputs)
    }

    pub fn concat(&mut self, axis: usize, parts: &[Wire]) -> TractResult<Wire> {
        let levels = parts[0].levels;
        ensure!(parts.iter().all(|part| part.levels == levels), "joined maps must share one activation scale");
        Ok(Wire { levels, ..self.op(TypedConcat::new(axis), parts)? })
    }

    /// Joins `count` axes, from `first` on, into one.
    pub fn merge_axes(&mut self, x: Wire, first: usize, count: usize) -> TractResult<Wire> {
        let from: TVec<_> = self.shape(x)?[first..first + count].into();
        let to = tvec![from.iter().product()];
        Ok(Wire { levels: x.levels, ..self.op(AxisOp::Reshape(first, from, to), &[x])? })
    }

    /// Makes the axis into two, the second of extent `inner`.
    pub fn split_axis(&mut self, x: Wire, axis: usize, inner: usize) -> TractResult<Wire> {
        let extent = self.shape(x)?[axis].to_usize()?;
        ensure!(inner > 0 && extent.is_multiple_of(inner), "{inner} does not divide {extent}");
        self.op(AxisOp::Reshape(axis, tvec![extent.into()], tvec![(extent / inner).into(), inner.into()]), &[x])
    }

    pub fn finish(mut self, outputs: &[Wire]) -> TractResult<Graph> {
        let mut outlets = outputs.iter().map(|&x| Ok(self.float(x)?.outlet)).collect::<TractResult<Vec<_>>>()?;
        outlets.extend(self.caches.iter().map(|(_, all)| all.outlet));
        self.inputs.extend(self.caches.iter().map(|(past, _)| past.outlet));
        let cache_widths = self.caches.iter().map(|&(past, _)| self.width(past)).collect::<TractResult<_>>()?;
        self.model.inputs = self.inputs;
        self.model.outputs = outlets;
        Graph::new(self.model, cache_widths, self.precision == Precision::Cuda)
    }

    pub(super) fn declare_input(&mut self, fact: TypedFact) -> TractResult<Wire> {
        let outlet = self.model.add_source(self.next_name(), fact)?;
        self.inputs.push(outlet);
        Ok(outlet.into())
    }

    pub(super) fn op(&mut self, op: impl Into<Box<dyn TypedOp>>, inputs: &[Wire]) -> TractResult<Wire> {
        let outlets: TVec<_> = inputs.iter().map(|wire| wire.outlet).collect();
        Ok(self.model.wire_node(self.next_name(), op, &outlets)?[0].into())
    }

    pub(super) fn fused(&mut self, op: impl Operator, inputs: &[Wire], levels: Option<Levels>) -> TractResult<Wire> {
        Ok(Wire { levels, ..self.op(Fused(Arc::new(op)), inputs)? })
    }

    pub(super) fn relu(&mut self, x: Wire) -> TractResult<Wire> {
        let zero = self.constant(&[], &[0.0])?;
        self.broadcast(math::max(), x, zero)
    }

    fn extend_cache(&mut self, new: Wire) -> TractResult<Wire> {
        let shape = self.shape(new)?;
        let fact = f32::fact([shape[0].clone(), self.extent("past"), shape[2].clone()]);
        let past = self.model.add_source(self.next_name(), fact)?.into();
        let all = self.concat(1, &[past, new])?;
        self.caches.push((past, all));
        Ok(all)
    }

    fn float(&mut self, x: Wire) -> TractResult<Wire> {
        let Some(Levels { step, zero }) = x.levels else { return Ok(x) };
        ensure!(zero == 0, "only a convolution reads quantized pixels");
        let (levels, step) = (self.op(cast::cast(DatumType::F32), &[x])?, self.constant(&[], &[step])?);
        self.mul(levels, step)
    }

    pub(super) fn broadcast(&mut self, op: impl Into<Box<dyn TypedOp>>, x: Wire, y: Wire) -> TractResult<Wire> {
        let inputs = [self.float(x)?.outlet, self.float(y)?.outlet];
        Ok(wire_with_rank_broadcast(self.next_name(), &mut self.model, op, &inputs)?[0].into())
    }

    fn next_name(&self) -> String {
        format!("n{}", self.model.nodes().len())
    }
}
