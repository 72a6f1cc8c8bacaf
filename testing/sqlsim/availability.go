package sqlsim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlberg/sqlberg/testing/sqlsim/engine"
	"github.com/sqlberg/sqlberg/testing/sqlsim/sqltype"
)

// Failover drops every network connection, refuses the next refusals logins to
// the database with a transient error (983 or 40613), and empties its CDC scan
// and error views. Without jobs, capture and cleanup silently stop until
// sp_cdc_add_job; sp_cdc_scan, which needs no job, still works. It panics if
// there is no such database.
func (s *Server) Failover(database string, refusals int, withJobs bool) {
	if err := s.engine.Failover(database, withJobs); err != nil {
		panic(fmt.Errorf("sqlsim: Failover: %w", err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals[strings.ToLower(database)] = refusals
	for client := range s.clients {
		client.Disconnect()
	}
}

type secondary struct {
	database string
	replica  *engine.Replica
	route    func() bool
}

// ServeSecondary freezes a read-only copy of the database as it now is. Each new
// network login to the database for which route returns true gets that copy,
// until stop, which also drops those connections. It panics if there is no such
// database.
func (s *Server) ServeSecondary(database string, route func() bool) (stop func()) {
	replica, err := s.engine.Freeze(database)
	if err != nil {
		panic(fmt.Errorf("sqlsim: ServeSecondary: %w", err))
	}
	served := &secondary{database, replica, route}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secondaries = append(s.secondaries, served)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.secondaries = slices.DeleteFunc(s.secondaries, func(other *secondary) bool { return other == served })
		for client, on := range s.clients {
			if on == replica {
				client.Disconnect()
			}
		}
	}
}

// track makes a connection one that Failover drops, until forget.
func (s *Server) track(client *reply) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[client] = nil
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.clients, client)
	}
}

// logIn refuses a network login, or connects it to the primary or a secondary.
func (s *Server) logIn(client *reply, login engine.Login) (*engine.Session, []*sqltype.Error) {
	name := strings.ToLower(cmp.Or(login.Database, "master"))
	s.mu.Lock()
	refused, secondaries := s.refusals[name] > 0, slices.Clone(s.secondaries)
	if refused {
		s.refusals[name]--
	}
	s.mu.Unlock()
	if refused {
		return nil, []*sqltype.Error{s.engine.Unavailable(login.Database)}
	}
	if i := slices.IndexFunc(secondaries, func(c *secondary) bool { return strings.EqualFold(c.database, name) && c.route() }); i >= 0 {
		s.mu.Lock()
		// It may have been stopped while route ran.
		if slices.Contains(s.secondaries, secondaries[i]) {
			login.Replica, s.clients[client] = secondaries[i].replica, secondaries[i].replica
		}
		s.mu.Unlock()
	}
	return s.engine.Connect(login, client)
}
