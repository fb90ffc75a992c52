//! A finished graph, and the key and value cache of a decoder's graph.

use tract_core::internal::*;

use super::operators::filled;
use super::{gpu, with_threads_awake};

/// A tensor going into or out of a graph. Cloning shares it.
pub type Value = TValue;

pub fn value<T: Datum + Copy>(shape: &[usize], elements: &[T]) -> TractResult<Value> {
    Ok(Tensor::from_shape(shape, elements)?.into())
}

pub fn floats(value: &Value) -> TractResult<&[f32]> {
    elements(value)
}

pub fn indices(value: &Value) -> TractResult<Vec<usize>> {
    Ok(elements::<i64>(value)?.iter().map(|&index| index as usize).collect())
}

pub(super) fn elements<T: Datum>(tensor: &Tensor) -> TractResult<&[T]> {
    tensor.try_as_plain_ram()?.as_slice()
}

enum Plan {
    Cpu(Arc<TypedRunnableModel>),
    Gpu(gpu::Plan),
}

pub struct Graph {
    plan: Plan,
    /// Of the caches, which follow the graph's other inputs and outputs.
    cache_widths: Vec<usize>,
}

impl Graph {
    pub fn new(model: TypedModel, cache_widths: Vec<usize>, on_gpu: bool) -> TractResult<Self> {
        let plan = if on_gpu {
            Plan::Gpu(gpu::Plan::new(model)?)
        } else {
            Plan::Cpu(model.into_optimized()?.into_runnable()?)
        };
        Ok(Self { plan, cache_widths })
    }

    pub fn run(&self, inputs: Vec<Value>) -> TractResult<Vec<Value>> {
        let outputs = match &self.plan {
            Plan::Cpu(plan) => with_threads_awake(|| plan.run(inputs.into())),
            Plan::Gpu(plan) => plan.run(inputs.into(), self.cache_widths.len()),
        };
        Ok(outputs?.into_vec())
    }
}

/// The keys and values of the tokens decoded so far, as `[hypothesis, token, width]`.
pub struct KvCache<'a> {
    graph: &'a Graph,
    tensors: Vec<Value>,
}

impl<'a> KvCache<'a> {
    pub fn new(graph: &'a Graph) -> TractResult<Self> {
        let tensors = graph.cache_widths.iter().map(|&width| value::<f32>(&[1, 0, width], &[]));
        Ok(Self { graph, tensors: tensors.collect::<TractResult<_>>()? })
    }

    /// Tokens seen so far.
    pub fn position(&self) -> usize {
        self.tensors.first().map_or(0, |tensor| tensor.shape()[1])
    }

    /// Runs one more token of each hypothesis and returns the graph's first output. Row `i` continues row `parents[i]`.
    pub fn step(&mut self, parents: &[usize], inputs: Vec<Value>) -> TractResult<Vec<f32>> {
        Ok(floats(&self.step_for_all_outputs(parents, inputs)?[0])?.to_vec())
    }

    pub fn step_for_all_outputs(&mut self, parents: &[usize], mut inputs: Vec<Value>) -> TractResult<Vec<Value>> {
        for tensor in self.tensors.drain(..) {
            let &[rows, tokens, width] = tensor.shape() else { bail!("a cache has three axes") };
            if parents.iter().copied().eq(0..rows) {
                inputs.push(tensor);
                continue;
            }
            if let Plan::Gpu(plan) = &self.graph.plan
                && let Some(kept) = plan.rows_of(&tensor, parents)?
            {
                inputs.push(kept);
                continue;
            }
            let past = floats(&tensor)?;
            let kept = filled(&[parents.len(), tokens, width], |kept: &mut [f32]| {
                for (row, parent) in parents.iter().enumerate() {
                    let length = tokens * width;
                    kept[row * length..][..length].copy_from_slice(&past[parent * length..][..length]);
                }
            });
            inputs.push(kept?.into());
        }
        let mut outputs = self.graph.run(inputs)?;
        self.tensors = outputs.split_off(outputs.len() - self.graph.cache_widths.len());
        Ok(outputs)
    }
}
