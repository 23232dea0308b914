//! Straight lines through points, by least squares.

#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

impl Point {
    /// The centre of some points.
    pub fn mean(points: &[Self]) -> Self {
        let mean = |part: fn(&Self) -> f64| points.iter().map(part).sum::<f64>() / points.len() as f64;
        Self { x: mean(|point| point.x), y: mean(|point| point.y) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Regression {
    pub slope: f64,
    /// The standard error of the slope, if the points err independently.
    pub slope_error: f64,
    centre: Point,
}

impl Regression {
    /// `None` unless the points differ in `x`.
    pub fn through(points: &[Point]) -> Option<Self> {
        let centre = Point::mean(points);
        let centred = || points.iter().map(|point| (point.x - centre.x, point.y - centre.y));
        let spread: f64 = centred().map(|(x, _)| x * x).sum();
        let slope = centred().map(|(x, y)| x * y).sum::<f64>() / spread;
        let misfit: f64 = centred().map(|(x, y)| (y - slope * x).powi(2)).sum();
        let slope_error = (misfit / (points.len() as f64 - 2.0) / spread).sqrt();
        slope.is_finite().then_some(Self { slope, slope_error, centre })
    }

    /// How far a point lies above the line.
    pub fn residual(&self, point: &Point) -> f64 {
        point.y - self.centre.y - self.slope * (point.x - self.centre.x)
    }
}
