"""Scores sequences from Cython, without the GIL."""

from cython.operator cimport dereference
from libcpp.memory cimport make_shared, shared_ptr

from mhmm cimport cpp


cdef class Scorer:
    cdef shared_ptr[cpp.Model] model

    def __cinit__(self, str path):
        self.model = cpp.load(path.encode())

    def score(self, const double[:, ::1] frames):
        """Return the log-likelihood of one (T, D) sequence."""
        cdef size_t n_features = frames.shape[1]
        cdef shared_ptr[cpp.Sequences] data
        cdef double result
        with nogil:
            data = make_shared[cpp.Sequences](n_features)
            data.get().add(&frames[0, 0], frames.shape[0])
            result = cpp.score(dereference(self.model), dereference(data))[0]
        return result
